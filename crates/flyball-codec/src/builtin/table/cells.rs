//! Puts a message's fields under the right names.

use flyball_json::{Object, Text, Value};

use crate::error::EncodeError;
use crate::options::WriteOptions;

pub(in crate::builtin) struct Header {
    /// Empty for a table of lists or scalars, which has no header.
    pub names: Vec<Text>,
    pub may_drop_fields: bool,
}

impl Header {
    pub fn new(options: &WriteOptions, first: Option<&Value>) -> Result<Self, EncodeError> {
        let names = match (&options.columns, first) {
            (Some(names), _) => names.iter().map(|name| name.as_str().into()).collect(),
            (None, Some(Value::Object(fields))) if fields.is_empty() => {
                return Err(EncodeError::record(
                    "the first row has no fields to make a header of; set `columns`",
                ));
            }
            (None, Some(Value::Object(fields))) => fields.keys().cloned().collect(),
            (None, _) => Vec::new(),
        };
        Ok(Self { names, may_drop_fields: options.columns.is_some() })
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
        mut visit: impl FnMut(usize, &'a Value) -> Result<(), EncodeError>,
    ) -> Result<(), EncodeError> {
        let cells = match row {
            Value::Object(fields) => return self.each_field(fields, visit),
            Value::Array(items) => &**items,
            scalar => std::slice::from_ref(scalar),
        };
        if !self.names.is_empty() && cells.len() != self.names.len() {
            let kind = row.type_name();
            let width = self.names.len();
            return Err(EncodeError::record(format_args!(
                "this {kind} is not a row; send an object, or a list of {width} cells"
            )));
        }
        cells.iter().enumerate().try_for_each(|(position, cell)| visit(position, cell))
    }

    #[inline]
    fn each_field<'a>(
        &self,
        fields: &'a Object,
        mut visit: impl FnMut(usize, &'a Value) -> Result<(), EncodeError>,
    ) -> Result<(), EncodeError> {
        let mut found = 0;
        for (position, name) in self.names.iter().enumerate() {
            let cell = self.field_for(position, name, fields);
            found += usize::from(cell.is_some());
            visit(position, cell.unwrap_or(&Value::Null))?;
        }
        if found < fields.len()
            && !self.may_drop_fields
            && let Some(extra) = fields.keys().find(|key| !self.names.contains(key))
        {
            return Err(EncodeError::record(format_args!(
                "the table has no column `{extra}`; list all fields to write in `columns`"
            )));
        }
        Ok(())
    }

    /// The field for the column `name`. It is usually at the column's own position.
    #[inline]
    fn field_for<'a>(&self, position: usize, name: &Text, fields: &'a Object) -> Option<&'a Value> {
        if position < fields.len() {
            let (key, value) = fields.at(position);
            if key == name {
                return Some(value);
            }
        }
        let exact = fields.get(name);
        if exact.is_some() || !self.may_drop_fields {
            return exact;
        }
        let is_meant = |key: &Text| key.trim().eq_ignore_ascii_case(name) && !self.names.contains(key);
        fields.iter().find(|(key, _)| is_meant(key)).map(|(_, value)| value)
    }
}
