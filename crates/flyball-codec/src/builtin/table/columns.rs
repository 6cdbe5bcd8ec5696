//! `columns`: which cell is of which type, and how its table spells numbers and dates.

use flyball_json::{Number, Text, Value};
use jiff::ToSpan;

use crate::error::DecodeError;
use crate::options::{ColumnType, DateOrder, DecimalMark, ReadOptions};
use crate::suggest::suggest;

const MAX_QUOTED: usize = 60;
/// Those of 1990 to 2099. Other numbers in a text are more likely an error.
const LIKELY_DAY_NUMBERS: std::ops::RangeInclusive<i64> = 32_874..=73_050;

pub(in crate::builtin) struct Column {
    pub name: Text,
    pub kind: Option<ColumnType>,
    mark: Spelling<DecimalMark>,
    order: Spelling<DateOrder>,
    /// Whether its table is of a kind that those who write a decimal comma use.
    may_have_commas: bool,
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

/// What all of `clues` agree on.
fn agreed<T: Copy + PartialEq>(mut clues: impl Iterator<Item = T>) -> Option<T> {
    let first = clues.next()?;
    clues.all(|clue| clue == first).then_some(first)
}

impl Column {
    /// The columns below a header with these `names`, given the text of the first `rows`.
    pub fn all(
        options: &ReadOptions,
        names: &[String],
        rows: &[Vec<String>],
        may_have_commas: bool,
    ) -> Result<Vec<Column>, DecodeError> {
        let untyped = |name: &String| Column {
            name: name.as_str().into(),
            kind: None,
            mark: Spelling::Unknown,
            order: Spelling::Unknown,
            may_have_commas,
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
        for (at, order) in spellings(&dates, rows, options.date_order, DateOrder::evident_in) {
            columns[at].order = order;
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
    pub fn value(&self, cell: &str) -> Result<Value, DecodeError> {
        let Some(kind) = self.kind.filter(|&kind| kind != ColumnType::String) else { return Ok(cell.into()) };
        self.typed(kind, cell.trim()).map_err(|reason| {
            let name = &self.name;
            let cell = &cell[..cell.floor_char_boundary(MAX_QUOTED)];
            DecodeError::from(match reason {
                CellError::Ambiguous(advice) => format!("`{cell}` in the column `{name}` could be {advice}"),
                CellError::Wrong(expected) => format!(
                    "`{cell}` in the column `{name}` is not {expected}; correct it, or the type in `columns`"
                ),
            })
        })
    }

    /// The same for a workbook's cell, which has a type of its own.
    #[cfg(feature = "xlsx")]
    pub fn native(&self, cell: Value) -> Result<Value, DecodeError> {
        match (self.kind, &cell) {
            (None, _) | (Some(ColumnType::Decimal), Value::Number(_)) => Ok(cell),
            (Some(ColumnType::Date), &Value::Number(Number::Int(days @ 61..2_958_466))) => {
                Ok(day_number(days))
            }
            (_, Value::Number(_)) => {
                Self { mark: Spelling::Set(DecimalMark::Point), name: self.name.clone(), ..*self }
                    .value(&cell.to_text())
            }
            (_, Value::Null) => self.value(""),
            _ => self.value(&cell.to_text()),
        }
    }

    pub fn is_ambiguous(&self, cell: &str) -> bool {
        self.kind.is_some_and(|kind| matches!(self.typed(kind, cell.trim()), Err(CellError::Ambiguous(_))))
    }

    fn typed(&self, kind: ColumnType, text: &str) -> Result<Value, CellError> {
        match kind {
            _ if text.is_empty() => Ok(Value::Null),
            ColumnType::String => Ok(text.into()),
            ColumnType::Integer | ColumnType::Decimal if let Ok(whole) = text.parse::<i64>() => {
                Ok(whole.into())
            }
            ColumnType::Decimal => {
                let number = self.number(text, (!text.contains(',')).then_some(DecimalMark::Point))?;
                Ok(Number::from_literal(&number).into())
            }
            ColumnType::Integer => {
                let number = self.number(text, (!text.contains('.')).then_some(DecimalMark::Point))?;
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
                if let Ok(days) = text.parse()
                    && LIKELY_DAY_NUMBERS.contains(&days) =>
            {
                Ok(day_number(days))
            }
            ColumnType::Date => {
                let orders = [DateOrder::Dmy, DateOrder::Mdy];
                match self.order.pick(orders, DateOrder::usual_for(text), |order| order.read(text)) {
                    Ok(date) => date.map(|date| date.to_string().into()).ok_or(CellError::Wrong("a date")),
                    Err([one, other]) => Err(CellError::Ambiguous(format!(
                        "{one} or {other}; add `date_order: dmy` or `date_order: mdy`"
                    ))),
                }
            }
        }
    }

    fn number(&self, text: &str, usual: Option<DecimalMark>) -> Result<String, CellError> {
        let marks = [DecimalMark::Point, DecimalMark::Comma];
        let usual = usual.filter(|_| !self.may_have_commas);
        match self.mark.pick(marks, usual, |mark| mark.read(text)) {
            Ok(number) => number.ok_or(CellError::Wrong("a number")),
            Err([one, other]) => Err(CellError::Ambiguous(format!(
                "{one} or {other}; add `decimal_mark: point` or `decimal_mark: comma`"
            ))),
        }
    }
}
