//! Puts a message's fields under the right names.

use flyball_engine::MessageError;
use flyball_json::{Object, Text, Value};

use super::TableOutput;
use crate::formats::unwritable;

pub(in crate::formats) struct Header {
    /// Empty for a table of lists or scalars, which has no header.
    pub names: Vec<Text>,
    pub may_drop_fields: bool,
}

impl Header {
    pub fn new(settings: &TableOutput, first: Option<&Value>) -> Result<Self, MessageError> {
        let names = match (&settings.columns, first) {
            (Some(names), _) => names.iter().map(|name| name.as_str().into()).collect(),
            (None, Some(Value::Object(fields))) if fields.is_empty() => {
                return Err(unwritable("the first row has no fields to make a header of; set `columns`"));
            }
            (None, Some(Value::Object(fields))) => fields.keys().cloned().collect(),
            (None, _) => Vec::new(),
        };
        Ok(Self { names, may_drop_fields: settings.columns.is_some() })
    }

    /// The header itself, as a row.
    pub fn row(&self) -> Option<Value> {
        (!self.names.is_empty()).then(|| Value::Array(self.names.iter().cloned().map(Into::into).collect()))
    }

    /// Gives `visit` the position and value of each cell of `row`.
    #[inline]
    pub fn each_cell<'a>(
        &self,
        row: &'a Value,
        mut visit: impl FnMut(usize, &'a Value) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        let cells = match row {
            Value::Object(fields) => return self.each_field(fields, visit),
            Value::Array(items) => &**items,
            scalar => std::slice::from_ref(scalar),
        };
        if !self.names.is_empty() && cells.len() != self.names.len() {
            let (kind, width) = (row.type_name(), self.names.len());
            return Err(unwritable(format_args!(
                "this {kind} is not a row; send an object, or a list of {width} cells"
            )));
        }
        cells.iter().enumerate().try_for_each(|(position, cell)| visit(position, cell))
    }

    #[inline]
    fn each_field<'a>(
        &self,
        fields: &'a Object,
        mut visit: impl FnMut(usize, &'a Value) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        let mut found = 0;
        for (position, name) in self.names.iter().enumerate() {
            let in_place =
                (position < fields.len()).then(|| fields.at(position)).filter(|(key, _)| *key == name);
            let cell = in_place.map(|(_, value)| value).or_else(|| fields.get(name)).or_else(|| {
                let is_meant = |key: &Text| {
                    self.may_drop_fields && key.trim().eq_ignore_ascii_case(name) && !self.names.contains(key)
                };
                fields.iter().find(|(key, _)| is_meant(key)).map(|(_, value)| value)
            });
            found += usize::from(cell.is_some());
            visit(position, cell.unwrap_or(&Value::Null))?;
        }
        let may_have_extra = found < fields.len() && !self.may_drop_fields;
        match may_have_extra.then(|| fields.keys().find(|key| !self.names.contains(key))).flatten() {
            Some(extra) => Err(unwritable(format_args!(
                "the table has no column `{extra}`; list all fields to write in `columns`"
            ))),
            None => Ok(()),
        }
    }
}
