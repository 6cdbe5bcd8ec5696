//! Demand from a column of samples.

use std::collections::BTreeMap;

use flyball_advise::Workload;
use flyball_codec::{DecimalMark, Delimiter, is_total_label};
use flyball_json::{Object, Text, Value};
use flyball_yaml::suggest;

use super::input::{Input, Row};
use crate::cli::error::CliError;

const UNNAMED: &str = "value";

/// One column's cells. Demand has few distinct values, so each is kept once.
struct Column {
    name: Text,
    cells: BTreeMap<String, Cell>,
}

struct Cell {
    count: usize,
    first_location: String,
    order: usize,
}

pub fn read(
    input: &Input<'_>,
    wanted: Option<&str>,
    mark: Option<DecimalMark>,
) -> Result<Workload, CliError> {
    // A lone column with decimal commas has no other delimiter to show that its commas are none.
    let column = collect(input, wanted).or_else(|reason| {
        let mut lone = input.clone();
        lone.options.delimiter = Some(Delimiter::ascii(b';'));
        let is_sound =
            |column: &Column| !column.name.contains(',') && column.cells.keys().all(|text| is_number(text));
        collect(&lone, wanted).ok().filter(is_sound).ok_or(reason)
    })?;
    let mut cells: Vec<_> = column.cells.iter().collect();
    cells.sort_by_key(|(_, cell)| cell.order);
    let mark = mark.or_else(|| cells.iter().find_map(|(text, _)| DecimalMark::evident_in(text)));
    // Beside a 950, 1.200 is as likely to be a thousand and two hundred.
    let has_hundreds = cells.iter().any(|(text, _)| text.parse().is_ok_and(|whole: u64| whole >= 100));
    let mut samples = Vec::new();
    for (text, Cell { count, first_location, .. }) in cells {
        if text.is_empty() {
            let warning = format!(
                "{first_location}: `{}` is empty, here and in {} more rows; they are left out",
                column.name,
                count - 1
            );
            input.log.warn(warning);
        } else {
            samples.push((
                sample(text, mark, has_hundreds)
                    .map_err(|reason| CliError::Invalid(format!("{first_location}: `{text}` {reason}")))?,
                *count,
            ));
        }
    }
    let samples = samples.into_iter().flat_map(|(sample, count)| std::iter::repeat_n(sample, count));
    Workload::samples(&column.name, samples).map_err(|error| input.error(error))
}

fn sample(text: &str, mark: Option<DecimalMark>, has_hundreds: bool) -> Result<f64, &'static str> {
    match number(text, mark.unwrap_or(DecimalMark::Point)) {
        Some(_) if mark.is_none() && (text.contains(',') || (has_hundreds && text.contains('.'))) => {
            Err("can be read in two ways; add `--decimal-mark point` or `comma`")
        }
        Some(sample) if sample < 0.0 => Err("is negative, and demand cannot be"),
        Some(sample) => Ok(sample),
        None if is_number(text) => Err("has another decimal mark than the other samples; correct it"),
        None => Err("is not a number; correct or remove it, or choose another `--column`"),
    }
}

fn collect(input: &Input<'_>, wanted: Option<&str>) -> Result<Column, CliError> {
    let mut column: Option<Column> = None;
    for row in input.rows()? {
        let Row { value, location } = row?;
        let row = match value? {
            Value::Object(row) => row,
            scalar => Object::from_iter([(UNNAMED, scalar)]),
        };
        if row.iter().any(|(_, cell)| cell.as_str().is_some_and(is_total_label)) {
            input.log.warn(format_args!("{location}: this row is a total, so it is left out"));
            continue;
        }
        let column = match &mut column {
            Some(column) => column,
            None => column.insert(Column::choose(&row, wanted, input)?),
        };
        let is_rival = |(name, cell): &(&Text, &Value)| {
            wanted.is_none() && **name != column.name && is_number(&text_of(cell))
        };
        if let Some((rival, _)) = row.iter().find(is_rival) {
            return Err(CliError::Invalid(format!(
                "{location}: both `{}` and `{rival}` hold numbers; say which are the samples with `--column`",
                column.name
            )));
        }
        column.add(text_of(row.get(&column.name).unwrap_or(&Value::Null)), location);
    }
    column.ok_or_else(|| input.error("there are no samples; it needs a header and at least one row"))
}

impl Column {
    fn choose(first_row: &Object, wanted: Option<&str>, input: &Input<'_>) -> Result<Self, CliError> {
        let names = || first_row.keys().map(Text::as_str);
        let numeric: Vec<_> = first_row
            .iter()
            .filter(|(_, cell)| is_number(&text_of(cell)))
            .map(|(name, _)| name.as_str())
            .collect();
        let name = match (wanted.map(str::trim), &numeric[..]) {
            (Some(wanted), _) => names()
                .find(|&name| name == wanted)
                .or_else(|| names().find(|name| name.to_lowercase() == wanted.to_lowercase()))
                .ok_or_else(|| {
                    input.error(format_args!("there is no column `{wanted}`; {}", suggest(wanted, names())))
                })?,
            (None, _) if first_row.len() == 1 => first_row.at(0).0,
            (None, &[only]) => only,
            (None, _) => {
                return Err(input.error(format_args!(
                    "say which column holds the samples with `--column`; {}",
                    suggest("", names())
                )));
            }
        };
        let mut column = Self { name: name.into(), cells: BTreeMap::new() };
        // A table without a header has its first sample where the name would be.
        if wanted.is_none() && !input.is_json && is_number(name) {
            column.add(name.into(), format!("{}:1", input.name.display()));
        }
        Ok(column)
    }

    fn add(&mut self, text: String, location: String) {
        let order = self.cells.len();
        self.cells.entry(text).or_insert_with(|| Cell { count: 0, first_location: location, order }).count +=
            1;
    }
}

fn text_of(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => text.trim().into(),
        other => other.to_string(),
    }
}

fn number(text: &str, mark: DecimalMark) -> Option<f64> {
    mark.read(text)?.parse().ok().filter(|number: &f64| number.is_finite())
}

fn is_number(text: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].into_iter().any(|mark| number(text, mark).is_some())
}
