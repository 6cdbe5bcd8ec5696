//! What the file connector saves in checkpoints. Each row's key is the path of a file.
//!
//! These types are the stored format, version 1, whose rows have no `version`. Later releases must go on reading them.

use flyball_json::{Object, Value};

/// How far `read_file` has read a file.
#[derive(Debug, PartialEq)]
pub(super) struct StoredPosition {
    /// The file's fingerprint. Stored as `identity`.
    pub fingerprint: String,
    /// The number of records that have been read, or none if no more will be.
    pub records: Option<u64>,
    /// Whether reading ended at an error. Stored as `has_flaw`.
    pub has_failed: bool,
    /// What the file is known by when it is renamed. Not in all rows.
    pub inode: Option<u64>,
}

/// How far a file had been written.
#[derive(Debug)]
pub(super) struct StoredMark {
    /// Its length in bytes.
    pub length: u64,
    /// None until the file has its opening.
    pub opening: Option<StoredOpening>,
    /// A hash of the bytes before `length`. Not in all rows.
    pub tail: Option<String>,
    /// Whether the file had records before the step began it. Stored only if so.
    pub is_appended: bool,
}

#[derive(Debug)]
pub(super) struct StoredOpening {
    /// The printer's snapshot, or else the fields that the header was made from. Stored as `first`.
    pub printer_state: Value,
    /// Whether records follow the opening.
    pub has_records: bool,
}

impl StoredPosition {
    pub fn from_row(row: &Value) -> Self {
        Self {
            fingerprint: row.field("identity").map(Value::to_text).unwrap_or_default().into(),
            records: count(row, "records"),
            has_failed: row.field("has_flaw").is_some_and(Value::is_truthy),
            inode: count(row, "inode"),
        }
    }

    pub fn into_row(self) -> Value {
        let mut row = Object::new();
        row.insert("identity".into(), self.fingerprint.into());
        row.insert("records".into(), self.records.map_or(Value::Null, Value::from));
        row.insert("has_flaw".into(), self.has_failed.into());
        if let Some(inode) = self.inode {
            row.insert("inode".into(), inode.to_string().into());
        }
        row.into()
    }
}

impl StoredMark {
    pub fn from_row(row: &Value) -> Option<Self> {
        let opening = row.field("has_records").map(|has_records| StoredOpening {
            printer_state: row.field("first").cloned().unwrap_or_default(),
            has_records: has_records.is_truthy(),
        });
        Some(Self {
            length: count(row, "length")?,
            opening,
            tail: row.field("tail").and_then(Value::as_str).map(String::from),
            is_appended: row.field("is_appended").is_some_and(Value::is_truthy),
        })
    }

    pub fn into_row(self) -> Value {
        let mut row = Object::new();
        row.insert("length".into(), self.length.into());
        if let Some(opening) = self.opening {
            row.insert("first".into(), opening.printer_state);
            row.insert("has_records".into(), opening.has_records.into());
        }
        if let Some(tail) = self.tail {
            row.insert("tail".into(), tail.into());
        }
        if self.is_appended {
            row.insert("is_appended".into(), true.into());
        }
        row.into()
    }
}

fn count(row: &Value, key: &str) -> Option<u64> {
    row.field(key)?.to_text().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_keep_their_released_form() {
        for (json, records, has_failed) in [
            (r#"{"identity":"9 1.5 00ff","records":7,"has_flaw":false}"#, Some(7), false),
            (r#"{"identity":"9 1.5 00ff","records":null,"has_flaw":false}"#, None, false),
            (r#"{"identity":"9 1.5 00ff","records":null,"has_flaw":true}"#, None, true),
        ] {
            let position =
                StoredPosition { fingerprint: "9 1.5 00ff".into(), records, has_failed, inode: None };
            assert_eq!(StoredPosition::from_row(&json.parse().unwrap()), position);
            assert_eq!(position.into_row().to_string(), json);
        }
    }

    #[test]
    fn marks_keep_their_released_form() {
        for (json, has_records) in [
            (r#"{"length":12}"#, None),
            (r#"{"length":12,"first":null,"has_records":false}"#, Some(false)),
            (r#"{"length":12,"first":{"b":null,"a":null},"has_records":true}"#, Some(true)),
            (r#"{"length":12,"first":["records",null],"has_records":true}"#, Some(true)),
        ] {
            let mark = StoredMark::from_row(&json.parse().unwrap()).unwrap();
            assert_eq!(mark.length, 12);
            assert_eq!(mark.opening.as_ref().map(|opening| opening.has_records), has_records);
            assert_eq!(mark.into_row().to_string(), json);
        }
    }
}
