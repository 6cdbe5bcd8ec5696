//! References, and the entities that a document declares for itself. None is ever fetched.

use std::collections::{HashMap, HashSet};

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::BytesRef;

use super::syntax::LONE_AMPERSAND;
use crate::options::is_xml_name;

const MAX_BYTES_OF_ONE: usize = 64 << 10;
const MAX_BYTES_OF_ALL: usize = 4 << 20;
/// What the entities of one record may expand to, besides ten times its own size.
const SPARE_BYTES: usize = 256 << 10;
/// An entity may refer to a later one, and that to a later one, this many times.
const PASSES: usize = 8;

/// Each one's text, or why it cannot be used.
#[derive(Default)]
pub(super) struct Entities(HashMap<String, Result<String, String>>);

/// The bytes that references may still expand to.
pub(super) struct Budget(usize);

impl Budget {
    pub fn of_record(bytes: usize) -> Self {
        Self(SPARE_BYTES + 10 * bytes)
    }
}

impl Entities {
    /// Those in the text of a `DOCTYPE`.
    pub fn declared(doctype: &str) -> Self {
        let text = without_comments(doctype);
        let mut written = Vec::from_iter(text.split("<!ENTITY").skip(1).filter_map(declaration));
        let mut entities = Self::default();
        let mut seen = HashSet::new();
        let mut room = MAX_BYTES_OF_ALL;
        written.retain(|(name, _)| seen.insert(*name));
        for _ in 0..PASSES {
            written.retain(|&(name, value)| {
                let mut expanded = String::new();
let mut budget = Budget(MAX_BYTES_OF_ONE.min(room));
                let result = match value {
                    None => Err(format!("`&{name};` is an external entity, and those are never fetched; put its text in the file")),
                    Some(value) if value.contains('<') => Err(format!("`&{name};` holds elements, and only text is expanded; write them out")),
                    Some(value) => entities.unescape(value, &mut expanded, &mut budget),
                };
                room = room.saturating_sub(expanded.len());
                entities.0.insert(name.into(), result.map(|()| expanded));
                entities.0[name].is_err()
            });
        }
        entities
    }

    /// Appends what `&name;` stands for.
    pub fn resolve(&self, name: &str, out: &mut String, budget: &mut Budget) -> Result<(), String> {
        if let Some(text) = resolve_xml_entity(name) {
            out.push_str(text);
        } else if name.starts_with('#') {
            let character = BytesRef::new(name).resolve_char_ref().ok().flatten();
            out.push(character.ok_or_else(|| format!("`&{name};` is no character; correct its number"))?);
        } else {
            let unknown = || {
                if is_xml_name(name) {
                    format!(
                        "`&{name};` is not declared; write the character itself, or its number as in `&#160;`"
                    )
                } else {
                    LONE_AMPERSAND.into()
                }
            };
            let text = self.0.get(name).ok_or_else(unknown)?.as_ref()?;
            let limits = "entities expand to more than the limit of 64 KiB for one, or of 256 KiB and ten times its size for a record";
            budget.0 = budget.0.checked_sub(text.len()).ok_or(limits)?;
            out.push_str(text);
        }
        Ok(())
    }

    /// Appends `text` with its references resolved.
    pub fn unescape(&self, text: &str, out: &mut String, budget: &mut Budget) -> Result<(), String> {
        let mut pieces = text.split('&');
        out.extend(pieces.next());
        for piece in pieces {
            let (name, rest) = piece.split_once(';').ok_or(LONE_AMPERSAND)?;
            self.resolve(name, out, budget)?;
            out.push_str(rest);
        }
        Ok(())
    }
}

fn without_comments(doctype: &str) -> String {
    let mut pieces = doctype.split("<!--");
    let mut text = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        if let Some((_, after)) = piece.split_once("-->") {
            text.push_str(after);
        }
    }
    text
}

/// The name, and the text unless it is external. None for a parameter entity.
fn declaration(text: &str) -> Option<(&str, Option<&str>)> {
    let (name, rest) = text.trim_start().split_once(char::is_whitespace).filter(|&(name, _)| name != "%")?;
    let rest = rest.trim_start();
    let value =
        ['"', '\''].into_iter().find_map(|quote| Some(rest.strip_prefix(quote)?.split_once(quote)?.0));
    Some((name, value))
}
