//! PostgreSQL's arrays as text, so that one parameter holds a whole column.

use std::fmt::Write;

use crate::database::as_stored;

pub(super) fn of_numbers<T: Into<Option<i64>>>(numbers: impl IntoIterator<Item = T>) -> String {
    array(numbers.into_iter().map(Into::into), |array, number| {
        let _ = write!(array, "{number}");
    })
}

pub(super) fn of_texts<'a, T: Into<Option<&'a str>>>(texts: impl IntoIterator<Item = T>) -> String {
    array(texts.into_iter().map(Into::into), |array, text| {
        array.push('"');
        array.push_str(&as_stored(text).replace('\\', r"\\").replace('"', r#"\""#));
        array.push('"');
    })
}

fn array<T>(items: impl Iterator<Item = Option<T>>, write: impl Fn(&mut String, T)) -> String {
    let mut array = String::from("{");
    for (position, item) in items.enumerate() {
        if position > 0 {
            array.push(',');
        }
        match item {
            Some(item) => write(&mut array, item),
            None => array.push_str("NULL"),
        }
    }
    array.push('}');
    array
}
