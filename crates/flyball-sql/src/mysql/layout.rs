//! Looking up a table in MySQL.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mysql_async::Row;
use mysql_async::prelude::Queryable;

use super::Driver;
use crate::Error;
use crate::table::{Column, Layout, Table};
use crate::text::Dialect;
use crate::values::ColumnType;

const SENT_AS_BYTES: &[&str] = &[
    "geometry",
    "point",
    "linestring",
    "polygon",
    "multipoint",
    "multilinestring",
    "multipolygon",
    "geometrycollection",
    "geomcollection",
    "vector",
];

impl Driver {
    pub async fn layout(&mut self, table: &Table) -> Result<Layout, Error> {
        let name = table.quoted(Dialect::Mysql);
        let described: Vec<Row> =
            self.conn.query(format!("show full columns from {name}")).await.map_err(|error| {
                let is_missing = matches!(&error, mysql_async::Error::Server(report) if report.code == 1146);
                if is_missing { table.missing() } else { error.into() }
            })?;
        self.definitions.remove(&name);
        let definition = self.definition(&name).await?;
        let columns = described.iter().map(|row| column(row, &definition)).collect();
        let engines = ["MyISAM", "Aria", "MEMORY", "CSV", "ARCHIVE"];
        let can_roll_back =
            !engines.iter().any(|engine| definition.contains(&format!("\n) ENGINE={engine}")));
        let layout = Layout::new(Dialect::Mysql, name, columns);
        table.upsert_on.iter().try_for_each(|key| table.find(&layout, key).map(drop))?;
        let has_other_keys =
            !table.upsert_on.is_empty() && self.count_unique_keys(table, &layout.quoted_name).await? > 1;
        Ok(Layout { can_roll_back, has_other_keys, ..layout })
    }

    /// Fails if none is on the columns to upsert on, for MySQL would then just insert.
    async fn count_unique_keys(&mut self, table: &Table, name: &str) -> Result<usize, Error> {
        let mut keys = BTreeMap::<_, BTreeSet<_>>::new();
        for part in self.conn.query::<Row, _>(format!("show index from {name} where non_unique = 0")).await? {
            keys.entry(text(&part, "Key_name"))
                .or_default()
                .insert(text(&part, "Column_name").to_lowercase());
        }
        let wanted = table.upsert_on.iter().map(|column| column.to_lowercase()).collect();
        if keys.values().any(|key| *key == wanted) { Ok(keys.len()) } else { Err(table.lacks_unique_key()) }
    }

    pub(super) async fn definition(&mut self, name: &str) -> Result<Arc<str>, Error> {
        if let Some(definition) = self.definitions.get(name) {
            return Ok(definition.clone());
        }
        let definition: Arc<str> =
            match self.conn.query_first::<Row, _>(format!("show create table {name}")).await {
                Ok(row) => row.map(|row| text(&row, "Create Table")).unwrap_or_default().into(),
                Err(mysql_async::Error::Server(_)) => "".into(),
                Err(error) => return Err(error.into()),
            };
        self.definitions.insert(name.into(), definition.clone());
        Ok(definition)
    }
}

pub(super) fn checks_json(definition: &str, column: &str) -> bool {
    // The second is for a server whose `sql_mode` has `ANSI_QUOTES`.
    let spellings = [Dialect::Mysql, Dialect::Postgres].map(|dialect| dialect.quote(column));
    spellings.iter().any(|name| definition.contains(&format!("json_valid({name})")))
}

fn text(row: &Row, name: &str) -> String {
    row.get_opt(name).and_then(Result::ok).unwrap_or_default()
}

fn column(row: &Row, definition: &str) -> Column {
    let name = text(row, "Field");
    let extra = text(row, "Extra").to_lowercase();
    let has_default = matches!(row.get_opt::<String, _>("Default"), Some(Ok(_)));
    let generated = extra.contains(" generated");
    let declared = text(row, "Type");
    let is_read_as_json = declared == "longtext" && text(row, "Collation").ends_with("_bin");
    Column {
        data_type: match column_type(&declared) {
            ColumnType::Text if checks_json(definition, &name) && is_read_as_json => ColumnType::Json,
            ColumnType::Text if checks_json(definition, &name) => ColumnType::JsonText,
            other => other,
        },
        has_default: has_default || generated || extra.contains("auto_increment"),
        not_null: text(row, "Null") == "NO",
        generated,
        name,
    }
}

/// From a declaration such as `decimal(10,2) unsigned`.
fn column_type(declared: &str) -> ColumnType {
    let name = declared.split(['(', ' ']).next().unwrap_or_default();
    let sizes = declared.split(['(', ')']).nth(1).unwrap_or_default();
    let scale = sizes.split_once(',').and_then(|(_, scale)| scale.parse().ok());
    let places = sizes.parse().unwrap_or(0);
    match (name, scale) {
        ("tinyint" | "bit", _) if sizes == "1" => ColumnType::Boolean,
        ("tinyint" | "smallint" | "mediumint" | "int" | "bigint", _) => ColumnType::Whole,
        ("bit", _) => ColumnType::Bits,
        ("year", _) => ColumnType::Year,
        ("decimal" | "double", Some(places)) => ColumnType::Decimal { places },
        ("float", places) => ColumnType::Single { places },
        ("double", _) => ColumnType::Double,
        ("json", _) => ColumnType::Json,
        ("binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob", _) => ColumnType::Bytes,
        _ if SENT_AS_BYTES.contains(&name) => ColumnType::Bytes,
        ("date", _) => ColumnType::Date { has_eras: false },
        ("time", _) => ColumnType::Time { places, reads_zone: false },
        ("datetime" | "timestamp", _) => ColumnType::Timestamp { places, reads_zone: false, has_eras: false },
        ("enum", _) if declared.contains("''") => ColumnType::MaybeEmpty,
        ("enum" | "uuid" | "inet4" | "inet6", _) => ColumnType::Other,
        _ => ColumnType::Text,
    }
}
