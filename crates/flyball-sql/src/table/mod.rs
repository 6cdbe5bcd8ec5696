//! A table to write to, its columns, and the batches of rows that have been checked against them.

mod batch;
mod insert;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::suggest;
use crate::text::Dialect;
use crate::values::ColumnType;
use crate::{Error, Kind};
#[cfg(feature = "postgres")]
pub(crate) use batch::CopyText;
pub(crate) use batch::{Batch, Row, refusal};
pub(crate) use insert::Insert;

/// A column that has been narrowed since it was looked up would round in silence.
const LAYOUT_LIFETIME: Duration = Duration::from_secs(5);

/// A table of one database to write to. Clones share what has been looked up about its columns.
#[derive(Clone)]
pub struct Table {
    pub(crate) schema: Option<String>,
    pub(crate) name: String,
    pub(crate) upsert_on: Vec<String>,
    layout: Arc<Mutex<Option<CachedLayout>>>,
}

struct CachedLayout {
    layout: Arc<Layout>,
    expires: Instant,
}

impl Table {
    /// `name` may be `schema.table`. A row whose `upsert_on` columns match one in the table updates that one.
    pub fn new(name: &str, upsert_on: Vec<String>) -> Self {
        let bare = |part: &str| {
            let unquoted =
                ['"', '`'].into_iter().find_map(|quote| part.strip_prefix(quote)?.strip_suffix(quote));
            unquoted.unwrap_or(part).to_owned()
        };
        let (schema, name) = name.split_once('.').map_or((None, name), |(schema, name)| (Some(schema), name));
        Self { schema: schema.map(bare), name: bare(name), upsert_on, layout: Arc::default() }
    }

    fn full_name(&self, write_part: impl Fn(&str) -> String) -> String {
        self.schema.iter().chain([&self.name]).map(|part| write_part(part)).collect::<Vec<_>>().join(".")
    }

    pub(crate) fn quoted(&self, dialect: Dialect) -> String {
        self.full_name(|part| dialect.quote(part))
    }

    pub(crate) fn missing(&self) -> Error {
        Error::new(
            Kind::Missing,
            format!("there is no table `{}`; create it first", self.full_name(str::to_owned)),
        )
    }

    pub(crate) fn lacks_unique_key(&self) -> Error {
        let table = self.full_name(str::to_owned);
        let columns = self.upsert_on.join(", ");
        Error::new(
            Kind::Query,
            format!("to upsert, `{table}` needs a primary key or unique index on ({columns})"),
        )
    }

    /// The column named `name`: exactly, or else without regard to case.
    pub(crate) fn find(&self, layout: &Layout, name: &str) -> Result<usize, Error> {
        let names = layout.columns.iter().map(|column| column.name.as_str());
        let lower = name.to_lowercase();
        let exact = names.clone().position(|column| column == name);
        exact.or_else(|| names.clone().position(|column| column.to_lowercase() == lower)).ok_or_else(|| {
            let table = self.full_name(str::to_owned);
            let advice = suggest(name, names);
            Error::new(Kind::Missing, format!("the table `{table}` has no column `{name}`; {advice}"))
        })
    }

    pub(crate) fn cached_layout(&self) -> Option<Arc<Layout>> {
        let cached = self.layout.lock();
        cached.as_ref().filter(|cached| Instant::now() < cached.expires).map(|cached| cached.layout.clone())
    }

    /// The same, however old it is.
    pub(crate) fn latest_layout(&self) -> Option<Arc<Layout>> {
        self.layout.lock().as_ref().map(|cached| cached.layout.clone())
    }

    pub(crate) fn cache_layout(&self, layout: Layout) -> Arc<Layout> {
        let cached = CachedLayout { layout: Arc::new(layout), expires: Instant::now() + LAYOUT_LIFETIME };
        self.layout.lock().insert(cached).layout.clone()
    }

    pub(crate) fn forget_layout(&self) {
        *self.layout.lock() = None;
    }
}

/// What the database says of a table.
#[derive(PartialEq)]
pub(crate) struct Layout {
    pub dialect: Dialect,
    pub quoted_name: String,
    pub columns: Vec<Column>,
    /// False for MySQL's engines that have no transactions.
    pub can_roll_back: bool,
    /// Whether PostgreSQL's `COPY` does what `INSERT` would.
    pub can_copy: bool,
    /// Whether MySQL could upsert on another key than the one asked for.
    pub has_other_keys: bool,
}

impl Layout {
    pub fn new(dialect: Dialect, quoted_name: String, columns: Vec<Column>) -> Self {
        Self { dialect, quoted_name, columns, can_roll_back: true, can_copy: false, has_other_keys: false }
    }

    pub fn quoted(&self, column: usize) -> String {
        self.dialect.quote(&self.columns[column].name)
    }

    pub fn quoted_list(&self, columns: &[usize]) -> String {
        columns.iter().map(|&column| self.quoted(column)).collect::<Vec<_>>().join(", ")
    }
}

#[derive(PartialEq)]
pub(crate) struct Column {
    pub name: String,
    pub data_type: ColumnType,
    /// Whether leaving it out can differ from giving null.
    pub has_default: bool,
    pub not_null: bool,
    pub generated: bool,
}
