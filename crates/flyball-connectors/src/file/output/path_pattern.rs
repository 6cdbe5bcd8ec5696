//! A path that depends on the message. No message can steer it out of the folder that the flow names.

use std::path::{Component, Path, PathBuf};

use flyball_component::settings::{Part, Pattern};
use flyball_component::unwritable;
use flyball_engine::{Message, MessageError, Origin};
use flyball_json::Value;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

/// What some file system reads as more than a letter of a name, and the escape sign itself.
const SPECIAL: &AsciiSet = &CONTROLS
    .add(b'/')
    .add(b'\\')
    .add(b':')
    .add(b'*')
    .add(b'?')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'|')
    .add(b'%');
const MAX_NAME_BYTES: usize = 255;

pub(in crate::file) struct PathPattern(Pattern);

impl PathPattern {
    pub fn new(pattern: Pattern) -> Self {
        Self(pattern)
    }

    /// A path with the extension that all of them have, if the flow says which.
    pub fn example(&self) -> Option<PathBuf> {
        let Part::Literal(ending) = self.0.parts().last()? else { return None };
        ending.contains('.').then(|| format!("name{ending}").into())
    }

    pub(super) fn path(&self, message: &Message, origin: &dyn Origin) -> Result<PathBuf, MessageError> {
        let is_whole = self.0.parts().len() == 1;
        let path = PathBuf::from(self.0.text_with(Some((message, origin)), |insertion, path| {
            let value = insertion.value;
            let text = match value {
                _ if insertion.is_constant => {
                    path.push_str(&insertion.text());
                    return Ok(());
                }
                Value::String(text) if !text.is_empty() => text.to_string(),
                Value::Number(_) | Value::Bool(_) => value.to_string(),
                _ => {
                    return Err(unwritable(format_args!(
                        "a part of `path` is {value}, which cannot name a file"
                    )));
                }
            };
            if is_whole { push_path(&text, path) } else { push_name(&text, path) }
        })?);
        if path.iter().any(|name| name.len() > MAX_NAME_BYTES) {
            return Err(unwritable(format_args!("a name in `path` is longer than {MAX_NAME_BYTES} bytes")));
        }
        // `./a` and `a` are one file.
        let normal: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        if normal.as_os_str().is_empty() {
            return Err(unwritable(format_args!("`path` is {path:?}, which is a folder and not a file")));
        }
        Ok(normal)
    }
}

fn push_path(text: &str, path: &mut String) -> Result<(), MessageError> {
    let stays_inside =
        Path::new(text).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if !stays_inside || text.contains('\0') {
        return Err(unwritable(format_args!(
            "a path from a message cannot be absolute or hold `..`, as {text:?} does; write its folder outside the `${{ }}`"
        )));
    }
    path.push_str(text);
    Ok(())
}

fn push_name(text: &str, path: &mut String) -> Result<(), MessageError> {
    let is_dots = text.bytes().all(|byte| byte == b'.');
    for character in text.chars() {
        match character {
            '.' if is_dots => path.push_str("%2E"),
            '\0'..='\x7F' => path.extend(percent_encode(&[character as u8], SPECIAL)),
            _ => path.push(character),
        }
    }
    Ok(())
}
