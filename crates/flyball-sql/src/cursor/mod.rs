//! Polling a query for the rows that are new.

mod key;
mod pages;
mod poll;
mod window;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use flyball_json::{Object, Value};
use key::Key;
pub use key::Lookback;
use pages::Pages;
use window::{Fingerprint, Window};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::suggest;
use crate::{Error, Kind};

/// How far polling has come, and which rows behind that point have been delivered.
///
/// Rows are told apart by their content, so one that changes within the lookback is delivered again. Without
/// [`Cursor::with_changes`] they are told apart by their `id` column, unless they have none or it repeats.
#[derive(Clone)]
pub struct Cursor {
    column: String,
    lookback: Option<Lookback>,
    start: Option<Value>,
    changes: bool,
    /// Whether the query may leave out rows that are still there.
    is_limited: Arc<AtomicBool>,
    /// Whether it gives those rows when it is run with a higher `$1`.
    is_paged: Arc<AtomicBool>,
    pages: Pages,
    /// The highest value so far.
    position: Option<(Key, Value)>,
    window: Window,
    /// Rows below this were out of the window when the present poll began.
    floor: Option<Key>,
    /// The reads made with this cursor or a clone. Only this tells a row read again from its identical twin.
    reads: Arc<AtomicU64>,
    last_read: u64,
    polls: u64,
}

impl Cursor {
    /// A cursor before the first row. The default lookback is 100 for numbers and a minute for timestamps.
    pub fn new(column: &str, lookback: Option<Lookback>) -> Self {
        Self {
            column: column.into(),
            lookback,
            start: None,
            changes: !column.eq_ignore_ascii_case("id"),
            is_limited: Arc::default(),
            is_paged: Arc::default(),
            pages: Pages::default(),
            position: None,
            window: Window::default(),
            floor: None,
            reads: Arc::default(),
            last_read: 0,
            polls: 0,
        }
    }

    /// Reads only the rows from `start` on, including those at it.
    pub fn with_start(self, start: Value) -> Self {
        Self { start: Some(start).filter(|start| !matches!(start, Value::Null)), ..self }
    }

    /// Sets whether a row that changes is delivered again. By default it is, unless the cursor's column is `id`.
    pub fn with_changes(self, changes: bool) -> Self {
        Self { changes, ..self }
    }

    /// Notes a row, and says whether it is new. Each row of a read is to be given once, in order.
    pub fn admit(&mut self, row: &Value) -> Result<bool, Error> {
        let value = field(row, &self.column).ok_or_else(|| self.missing_from(row))?;
        let key = Key::of(value).ok_or_else(|| {
            let advice = "it must be a number, timestamp or text; leave such rows out of the query";
            Error::new(Kind::Data, format!("the cursor column `{}` holds {value}, but {advice}", self.column))
        })?;
        self.begin_poll()?;
        let is_new = self.observe(row, &key, value)?;
        if self.is_paged.load(Ordering::Relaxed) {
            self.pages.note_row(key, value, is_new);
        }
        Ok(is_new)
    }

    fn observe(&mut self, row: &Value, key: &Key, value: &Value) -> Result<bool, Error> {
        let position = self.position.as_ref().map(|(key, _)| key);
        match (key, position) {
            (Key::Highest, _) => {}
            // As the position, a stray text such as `n/a` would hide the numbers or times that follow.
            (Key::Text(_), Some(Key::Number(_) | Key::Time(_))) => {}
            (Key::Text(_), _) if position == Some(key) => {}
            (Key::Text(_), _) => {
                self.window.forget_all_but_highest();
                self.advance(key.clone(), value)?;
            }
            // The database has sorted it after a text, such as `n/a` in one of SQLite's columns.
            (Key::Number(_) | Key::Time(_), Some(Key::Text(_))) => {
                self.floor = None;
                self.advance(key.clone(), value)?;
            }
            _ if self.floor.as_ref().is_some_and(|floor| key < floor) => return Ok(false),
            _ if position.is_none_or(|position| key > position) => self.advance(key.clone(), value)?,
            _ => {}
        }
        let content = xxh3_64(row.to_string().as_bytes());
        let identity = field(row, "id").map_or(content, |id| xxh3_64(format!("{id},{value}").as_bytes()));
        Ok(self.window.observe(key, value, Fingerprint { identity, content }, self.polls, self.changes))
    }

    /// For when all rows of a read have been admitted. Says whether that has changed what [`Cursor::save`] gives.
    pub fn end_poll(&mut self) -> Result<bool, Error> {
        self.begin_poll()?;
        self.pages.turn();
        Ok(self.changes && !self.is_limited.load(Ordering::Relaxed) && self.window.forget_unseen(self.polls))
    }

    /// Whether to read again at once after [`Cursor::end_poll`], because the query's `limit` may have hidden new rows.
    pub fn has_next_page(&self) -> bool {
        self.pages.start().is_some()
    }

    /// Does nothing if the present read has been noted already.
    fn begin_poll(&mut self) -> Result<(), Error> {
        let reads = self.reads.load(Ordering::Relaxed);
        if reads != self.last_read || reads == 0 {
            self.floor = self.window_start()?;
            self.last_read = reads;
            self.polls += 1;
        }
        Ok(())
    }

    fn advance(&mut self, key: Key, value: &Value) -> Result<(), Error> {
        self.window.forget_before(&self.back_from(&key)?);
        self.position = Some((key, value.clone()));
        Ok(())
    }

    fn back_from(&self, key: &Key) -> Result<Key, Error> {
        let wrong = |contents| {
            Error::new(Kind::Query, format!("the cursor column `{}` holds {contents}", self.column))
        };
        key.back(self.lookback.as_ref()).map_err(wrong)
    }

    fn window_start(&self) -> Result<Option<Key>, Error> {
        let Some((key, _)) = &self.position else { return Ok(None) };
        // After a restore with a longer lookback, the rows that were forgotten stay out.
        let start = Some(self.back_from(key)?);
        Ok(if matches!(key, Key::Text(_)) { start } else { start.max(self.floor.clone()) })
    }

    fn missing_from(&self, row: &Value) -> Error {
        let names = match row {
            Value::Object(fields) => fields.keys().map(|name| name.as_str()).collect(),
            _ => Vec::new(),
        };
        let advice = suggest(&self.column, names.into_iter());
        Error::new(
            Kind::Missing,
            format!("the query gives no column `{}` for the cursor; {advice}", self.column),
        )
    }

    /// How many delivered rows it remembers, which is what [`Cursor::save`] costs.
    pub fn remembered(&self) -> usize {
        self.window.len()
    }

    /// The position and the window, as a value to store.
    pub fn save(&self) -> Value {
        let position = self.position.as_ref().map_or(Value::Null, |(_, value)| value.clone());
        let floor = self.window_start().ok().flatten().map_or(Value::Null, |floor| floor.to_value());
        let ids_repeat = self.window.ids_repeat.into();
        let fields = [
            ("position", position),
            ("floor", floor),
            ("window", self.window.save()),
            ("ids_repeat", ids_repeat),
        ];
        Object::from_iter(fields).into()
    }

    /// Goes back to what [`Cursor::save`] gave. Anything else means before the first row.
    pub fn restore(&mut self, saved: &Value) {
        let ids_repeat = field(saved, "ids_repeat").is_some_and(Value::is_truthy);
        self.window = match field(saved, "window") {
            Some(Value::Array(rows)) => Window::restore(rows, ids_repeat),
            _ => Window::default(),
        };
        self.position = field(saved, "position").and_then(|value| Some((Key::of(value)?, value.clone())));
        self.floor = field(saved, "floor").and_then(Key::of);
        self.last_read = 0;
        self.pages = Pages::default();
        // Earlier releases could save such a position. It does not say how far they had come.
        if self.position.take_if(|(key, _)| *key == Key::Highest).is_some() {
            self.floor = None;
        }
    }
}

/// The field named `name`: exactly, or else without regard to case.
fn field<'a>(row: &'a Value, name: &str) -> Option<&'a Value> {
    let Value::Object(fields) = row else { return None };
    let exact = fields.iter().find(|(key, _)| key.as_str() == name);
    exact.or_else(|| fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))).map(|(_, value)| value)
}
