//! `columns`: which cell is of which type, and how its table spells numbers and dates.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use flyball_json::{Number, Text, Value};
use jiff::ToSpan;
use jiff::civil::Date;

use super::plain::{is_plain_date, is_plain_decimal};
use super::{Doubt, Doubts};
use crate::error::DecodeError;
use crate::options::{ColumnType, DateOrder, DecimalMark, ReadOptions};
use crate::suggest::suggest;

const MAX_QUOTED: usize = 60;
/// Those of 1990 to 2099. Other numbers in a text are more likely an error.
const LIKELY_DAY_NUMBERS: std::ops::RangeInclusive<i64> = 32_874..=73_050;
/// The first year that two digits stand for in a spreadsheet.
const SPREADSHEET_EARLIEST_YEAR: i16 = 1930;

pub(in crate::builtin) struct Column {
    pub name: Text,
    pub kind: Option<ColumnType>,
    mark: Spelling<DecimalMark>,
    order: Spelling<DateOrder>,
    /// That of dates with dots. They show nothing about the others, nor the others about them.
    dotted_order: Spelling<DateOrder>,
    /// A bit for each order that the dates so far can only be in, without dots and then with them.
    seen_orders: AtomicU8,
    /// Whether its table is of a kind that those who write a decimal comma use.
    may_have_commas: bool,
    earliest_year: Option<i16>,
    nulls: Arc<[String]>,
    doubts: Doubts,
}

#[derive(Clone, Copy)]
enum Spelling<T> {
    Set(T),
    /// Other cells show it. It decides for those that can be read in two ways.
    Shown(T),
    Unknown,
}

enum CellError {
    Ambiguous(String),
    Wrong(&'static str),
}

pub(in crate::builtin) fn is_same_name(written: &str, declared: &str) -> bool {
    written.trim().to_lowercase() == declared.trim().to_lowercase()
}

/// The date that a spreadsheet stores as this number.
fn day_number(days: i64) -> Value {
    (jiff::civil::date(1899, 12, 30) + days.days()).to_string().into()
}

fn has_dots(date: &str) -> bool {
    DateOrder::usual_for(date).is_some()
}

/// What all of `clues` agree on.
fn agreed<T: Copy + PartialEq>(mut clues: impl Iterator<Item = T>) -> Option<T> {
    let first = clues.next()?;
    clues.all(|clue| clue == first).then_some(first)
}

impl Column {
    /// The columns below a header with these `names`, given the text of the first `rows`. Those of the types
    /// `with_commas` are as likely to have a decimal comma as a point.
    pub fn all(
        options: &ReadOptions,
        names: &[String],
        rows: &[Vec<String>],
        with_commas: &[ColumnType],
        doubts: &Doubts,
    ) -> Result<Vec<Column>, DecodeError> {
        let untyped = |name: &String| Column {
            name: name.as_str().into(),
            kind: None,
            mark: Spelling::Unknown,
            order: Spelling::Unknown,
            dotted_order: Spelling::Unknown,
            seen_orders: AtomicU8::new(0),
            may_have_commas: false,
            earliest_year: options.earliest_year.and_then(|year| year.try_into().ok()),
            nulls: options.nulls.clone(),
            doubts: doubts.clone(),
        };
        let mut columns = Vec::from_iter(names.iter().map(untyped));
        for (name, kind) in options.columns.iter() {
            let exact = names.iter().position(|written| **written == **name);
            let position = exact
                .or_else(|| names.iter().position(|written| is_same_name(written, name)))
                .ok_or_else(|| {
                    format!(
                        "no row is a header with the column `{name}`; {}",
                        suggest(name, names.iter().map(String::as_str))
                    )
                })?;
            columns[position].name = name.clone();
            columns[position].kind = Some(*kind);
            columns[position].may_have_commas = with_commas.contains(kind);
        }
        let of_kinds = |kinds: &[ColumnType]| {
            Vec::from_iter(
                (0..columns.len()).filter(|&at| columns[at].kind.is_some_and(|kind| kinds.contains(&kind))),
            )
        };
        let numbers = of_kinds(&[ColumnType::Integer, ColumnType::Decimal]);
        let dates = of_kinds(&[ColumnType::Date]);
        for (at, mark) in spellings(&numbers, rows, options.decimal_mark, DecimalMark::evident_in) {
            columns[at].mark = mark;
        }
        let without_dots = |text: &str| DateOrder::evident_in(text).filter(|_| !has_dots(text));
        for (at, order) in spellings(&dates, rows, options.date_order, without_dots) {
            columns[at].order = order;
        }
        let with_dots = |text: &str| DateOrder::evident_in(text).filter(|_| has_dots(text));
        for (at, order) in spellings(&dates, rows, options.date_order, with_dots) {
            columns[at].dotted_order = order;
        }
        Ok(columns)
    }
}

/// For each of the `columns`: what its own cells show, or else what those of all of them do.
fn spellings<T: Copy + PartialEq>(
    columns: &[usize],
    rows: &[Vec<String>],
    set: Option<T>,
    evident: fn(&str) -> Option<T>,
) -> Vec<(usize, Spelling<T>)> {
    let clues = Vec::from_iter(
        columns.iter().map(|&at| Vec::from_iter(rows.iter().filter_map(|row| evident(row.get(at)?)))),
    );
    let of_all = agreed(clues.iter().flatten().copied());
    let spelling = |own: &Vec<T>| {
        if let Some(set) = set {
            return Spelling::Set(set);
        }
        agreed(own.iter().copied()).or(of_all).map_or(Spelling::Unknown, Spelling::Shown)
    };
    columns.iter().copied().zip(clues.iter().map(spelling)).collect()
}

impl<T: Copy> Spelling<T> {
    /// What `read` makes of a cell in this spelling. The error has both readings, if there are two.
    fn pick<R: PartialEq>(
        self,
        both: [T; 2],
        usual: Option<T>,
        read: impl Fn(T) -> Option<R>,
    ) -> Result<Option<R>, [R; 2]> {
        let deciding = match self {
            Self::Set(only) => return Ok(read(only)),
            Self::Shown(shown) => Some(shown),
            Self::Unknown => usual,
        };
        match (deciding.and_then(&read), both.map(&read)) {
            (None, [Some(one), Some(other)]) if one != other => Err([one, other]),
            (decided, [one, other]) => Ok(decided.or(one).or(other)),
        }
    }
}

impl Column {
    #[inline]
    pub fn is_null(&self, cell: &str) -> bool {
        self.nulls.iter().any(|null| null == cell || null == cell.trim())
    }

    /// The value of a cell that is not null.
    #[inline]
    pub fn value(&self, cell: &str) -> Result<Value, DecodeError> {
        self.value_with(cell, self.mark)
    }

    /// The same for a cell of `row`, but quick for one that is spelled as JSON would have it.
    #[inline(always)]
    pub fn value_in(&self, row: &str, cell: &str) -> Result<Value, DecodeError> {
        let takes_points = match self.mark {
            Spelling::Set(mark) | Spelling::Shown(mark) => mark == DecimalMark::Point,
            Spelling::Unknown => !self.may_have_commas,
        };
        Ok(match self.kind {
            None | Some(ColumnType::String) => Text::from_part(row, cell).into(),
            Some(ColumnType::Decimal) if takes_points && is_plain_decimal(cell) => {
                Number::Literal(Text::from_part(row, cell)).into()
            }
            Some(ColumnType::Integer | ColumnType::Decimal) if let Ok(whole) = cell.parse::<i64>() => {
                whole.into()
            }
            Some(ColumnType::Date) if is_plain_date(cell) => Text::from_part(row, cell).into(),
            Some(ColumnType::Boolean) if let Ok(truth) = cell.parse::<bool>() => truth.into(),
            Some(_) => self.value(cell)?,
        })
    }

    #[inline]
    fn value_with(&self, cell: &str, mark: Spelling<DecimalMark>) -> Result<Value, DecodeError> {
        let Some(kind) = self.kind.filter(|&kind| kind != ColumnType::String) else { return Ok(cell.into()) };
        self.typed(kind, cell.trim(), mark).map_err(|reason| {
            let name = &self.name;
            let cell = &cell[..cell.floor_char_boundary(MAX_QUOTED)];
            DecodeError::from(match reason {
                CellError::Ambiguous(advice) => format!("`{cell}` in the column `{name}` could be {advice}"),
                CellError::Wrong(expected) => format!(
                    "`{cell}` in the column `{name}` is not {expected}; correct it, or the type in `columns`, or list it in `nulls`"
                ),
            })
        })
    }

    /// The same for a workbook's cell, which has a type of its own.
    #[cfg(feature = "xlsx")]
    pub fn native(&self, cell: Value) -> Result<Value, DecodeError> {
        match (self.kind, &cell) {
            (_, Value::Null) if self.is_null("") => Ok(Value::Null),
            _ if !self.nulls.is_empty() && !matches!(cell, Value::Null) && self.is_null(&cell.to_text()) => {
                Ok(Value::Null)
            }
            (None, _) | (Some(ColumnType::Decimal), Value::Number(_)) => Ok(cell),
            // A smaller number is more likely a year, and a larger one a date without its dashes.
            (Some(ColumnType::Date), &Value::Number(Number::Int(days @ 3000..100_000))) => {
                Ok(day_number(days))
            }
            (_, Value::Number(_)) => self.value_with(&cell.to_text(), Spelling::Set(DecimalMark::Point)),
            (_, Value::Null) => self.value(""),
            _ => self.value(&cell.to_text()),
        }
    }

    pub fn is_ambiguous(&self, cell: &str) -> bool {
        let error = match self.kind {
            _ if self.is_null(cell) => None,
            Some(ColumnType::Date) => self.date(cell.trim()).err(),
            kind => kind.and_then(|kind| self.typed(kind, cell.trim(), self.mark).err()),
        };
        matches!(error, Some(CellError::Ambiguous(_)))
    }

    fn typed(&self, kind: ColumnType, text: &str, mark: Spelling<DecimalMark>) -> Result<Value, CellError> {
        match kind {
            _ if text.is_empty() => Ok(Value::Null),
            ColumnType::String => Ok(text.into()),
            ColumnType::Integer | ColumnType::Decimal if let Ok(whole) = text.parse::<i64>() => {
                Ok(whole.into())
            }
            ColumnType::Decimal => {
                let number = self.number(text, mark, (!text.contains(',')).then_some(DecimalMark::Point))?;
                Ok(Number::from_literal(&number).into())
            }
            ColumnType::Integer => {
                let number = self.number(text, mark, (!text.contains('.')).then_some(DecimalMark::Point))?;
                let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
                let is_whole = !whole.contains(['e', 'E']) && fraction.bytes().all(|digit| digit == b'0');
                if is_whole {
                    Ok(Number::from_literal(whole).into())
                } else {
                    Err(CellError::Wrong("a whole number"))
                }
            }
            ColumnType::Boolean => match &*text.to_lowercase() {
                "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true.into()),
                "false" | "f" | "no" | "n" | "off" | "0" => Ok(false.into()),
                _ => Err(CellError::Wrong("true or false")),
            },
            ColumnType::Date
                // With a zero in front, as in `040327`, it is a day, a month and a year.
                if text.len() == 5
                    && let Ok(days) = text.parse()
                    && LIKELY_DAY_NUMBERS.contains(&days) =>
            {
                Ok(day_number(days))
            }
            ColumnType::Date => {
                let date = self.date(text)?;
                self.check_century(text, date);
                self.check_order(text, date);
                Ok(date.to_string().into())
            }
        }
    }

    fn read_date(&self, text: &str, order: DateOrder) -> Option<Date> {
        order.read(text, self.earliest_year.unwrap_or(DateOrder::EARLIEST_YEAR))
    }

    fn date(&self, text: &str) -> Result<Date, CellError> {
        let orders = [DateOrder::Dmy, DateOrder::Mdy];
        let usual = DateOrder::usual_for(text);
        let spelling = if usual.is_some() { self.dotted_order } else { self.order };
        match spelling.pick(orders, usual, |order| self.read_date(text, order)) {
            Ok(date) => date.ok_or(CellError::Wrong("a date")),
            Err([one, other]) => Err(CellError::Ambiguous(format!(
                "{one} or {other}; add `date_order: dmy` or `date_order: mdy`"
            ))),
        }
    }

    /// Warns of a year of two digits that a spreadsheet would put in another century.
    fn check_century(&self, text: &str, date: Date) {
        let year = date.year();
        let is_disputed = (SPREADSHEET_EARLIEST_YEAR..DateOrder::EARLIEST_YEAR).contains(&(year - 100));
        if is_disputed && self.earliest_year.is_none() && !text.contains(&year.to_string()) {
            self.doubts.warn(Doubt::Century, || format!(
                "took `{text}` in the column `{}` as {date}, although it could be in {}; set `earliest_year` to the first year that two digits stand for, such as 1930 or 2000",
                self.name,
                year - 100
            ));
        }
    }

    /// Warns of a date that is in another order than the others, or whose short year could be in front.
    fn check_order(&self, text: &str, date: Date) {
        let is_iso = text.as_bytes().get(..4).is_some_and(|year| year.iter().all(u8::is_ascii_digit));
        if is_iso || matches!(self.order, Spelling::Set(_)) || self.doubts.has_warned(Doubt::DateOrder) {
            return;
        }
        let is_dotted = has_dots(text);
        let is_reversed = match if is_dotted { self.dotted_order } else { self.order } {
            Spelling::Shown(order) => self.read_date(text, order).is_none(),
            _ => self.has_seen_other_order(text, date, is_dotted),
        };
        let may_start_with_year = !text.contains(char::is_alphabetic);
        let doubt = if is_reversed {
            "other dates have their day and month the other way round".to_string()
        } else if may_start_with_year
            && let Some(other) = self.read_date(text, DateOrder::Ymd).filter(|&other| other != date)
        {
            format!("it could be {other}")
        } else {
            return;
        };
        self.doubts.warn(Doubt::DateOrder, || format!(
            "took `{text}` in the column `{}` as {date}, although {doubt}; set `date_order` to `dmy`, `mdy` or `ymd`",
            self.name
        ));
    }

    /// Notes the order that `text` is in, if it can only be in one.
    fn has_seen_other_order(&self, text: &str, date: Date, is_dotted: bool) -> bool {
        let is_digit = |sign: char| sign.is_ascii_digit();
        let Some((first, rest)) = text.split_once(|sign| !is_digit(sign)) else { return false };
        let Ok(first) = first.parse::<i8>() else { return false };
        if date.day() <= 12 || !rest.trim_start().starts_with(is_digit) {
            return false;
        }
        let both = 0b11 << (2 * u8::from(is_dotted));
        let own = both & if first == date.day() { 0b0101 } else { 0b1010 };
        let mut seen = self.seen_orders.load(Relaxed);
        if seen & own == 0 {
            seen = self.seen_orders.fetch_or(own, Relaxed) | own;
        }
        seen & both == both
    }

    fn number(
        &self,
        text: &str,
        mark: Spelling<DecimalMark>,
        usual: Option<DecimalMark>,
    ) -> Result<String, CellError> {
        let marks = [DecimalMark::Point, DecimalMark::Comma];
        let usual = usual.filter(|_| !self.may_have_commas);
        match mark.pick(marks, usual, |mark| mark.read(text)) {
            Ok(number) => number.ok_or(CellError::Wrong("a number")),
            Err([one, other]) => Err(CellError::Ambiguous(format!(
                "{one} or {other}; add `decimal_mark: point` or `decimal_mark: comma`"
            ))),
        }
    }
}
