//! Builds nodes from the YAML parser's events.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle, ScanError, Span, StrInput};

use crate::node::Content;
use crate::{ConfigError, Node, Scalar};

const MAX_DEPTH: usize = 100;
const MAX_BARE_DASHES: usize = 32;
/// The size limit of a document with its aliases written out. A node counts as `NODE_SIZE` plus its text.
const MAX_SIZE: usize = 128 << 20;
const NODE_SIZE: usize = 32;

struct Builder<'a> {
    source: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    size: usize,
    deepest: usize,
}

struct Anchored {
    node: Node,
    size: usize,
    height: usize,
}

/// YAML has no `path: -`, but it is what people type and it can mean only one thing. Where the parser
/// stops at such a dash, it is given a stand-in.
pub(crate) fn parse(source: &str) -> Result<Node, ConfigError> {
    let mut parsed = Cow::Borrowed(source);
    for _ in 0..MAX_BARE_DASHES {
        match parse_as(&parsed, source) {
            Err(ConfigError { start: Some(at), .. }) if is_bare_dash(&parsed, at) => {
                parsed.to_mut().replace_range(at..=at, "_");
            }
            outcome => return outcome,
        }
    }
    parse_as(&parsed, source)
}

fn is_bare_dash(source: &str, at: usize) -> bool {
    let (before, rest) = source.split_at(at);
    let after = rest.strip_prefix('-').map(|after| after.trim_start_matches(' ').chars().next());
    before.trim_end_matches(' ').ends_with(':')
        && matches!(after, Some(None | Some('\r' | '\n' | '#' | ',' | '}')))
}

fn parse_as(parsed: &str, source: &str) -> Result<Node, ConfigError> {
    let events = Parser::new_from_str(parsed);
    let mut builder = Builder { source, events, anchors: HashMap::new(), size: 0, deepest: 0 };
    let root = builder.node(0)?;
    match builder.node(0)? {
        Some(second) if !second.is_null() => {
            Err(second.error("a second document starts here; keep one in a file"))
        }
        _ => Ok(root.unwrap_or(Node { start: 0, content: Content::Text { text: "".into(), plain: true } })),
    }
}

impl Builder<'_> {
    /// The next node, or none at the end of the list, mapping or file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, ConfigError> {
        let (event, span) = loop {
            match self.events.next().transpose().map_err(|error| syntax_error(self.source, &error))? {
                None | Some((Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _)) => return Ok(None),
                Some((event, span)) if event.is_node() => break (event, span),
                Some(_) => {}
            }
        };
        let start = start_of(&span);
        let size_before = self.size;
        let deepest_before = std::mem::take(&mut self.deepest);
        self.count(NODE_SIZE, depth, start)?;
        let (content, anchor) = match event {
            Event::Scalar { tag: Some(tag), .. } if !tag.is_yaml_core_schema() => {
                return Err(ConfigError::at(
                    start,
                    "YAML reads a `!` before a value as a tag; put the value in quotes",
                ));
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.count(value.len(), depth, start)?;
                let plain = matches!(style, ScalarStyle::Plain { .. })
                    && tag.is_none_or(|tag| !tag.is_yaml_core_schema_tag("str"));
                let text = match (&*value, self.source.as_bytes().get(start)) {
                    ("_", Some(b'-')) => "-",
                    // The parser spells a missing value so.
                    ("~", written) if plain && written != Some(&b'~') => "",
                    (text, _) => text,
                };
                (Content::Text { text: text.into(), plain }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                (Content::List(items.collect::<Result<_, _>>()?), anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => {
                (Content::Map(self.entries(depth + 1)?.into()), anchor_id)
            }
            Event::Alias { anchor_id, .. } if let Some(known) = self.anchors.get(&anchor_id) => {
                let node = known.node.clone();
                self.count(known.size, depth + known.height, start)?;
                self.deepest = self.deepest.max(deepest_before);
                return Ok(Some(node));
            }
            _ => return Err(ConfigError::at(start, "an alias cannot stand inside the value that it names")),
        };
        let node = Node { start, content };
        if anchor != 0 {
            let size = self.size - size_before;
            let height = self.deepest - depth;
            self.anchors.insert(anchor, Anchored { node: node.clone(), size, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(Some(node))
    }

    fn count(&mut self, size: usize, depth: usize, start: usize) -> Result<(), ConfigError> {
        self.size += size;
        self.deepest = self.deepest.max(depth);
        let message = if depth > MAX_DEPTH {
            format!("this is nested deeper than the limit of {MAX_DEPTH} levels")
        } else if self.size > MAX_SIZE {
            format!("with its aliases written out, the file passes the limit of {} MiB", MAX_SIZE >> 20)
        } else {
            return Ok(());
        };
        Err(ConfigError::at(start, message))
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<(Scalar, Node)>, ConfigError> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut keys = HashSet::new();
        while let Some(key) = self.node(depth)? {
            let value = self.node(depth)?.ok_or_else(|| key.error("this key has no value"))?;
            let key = key
                .scalar()
                .ok_or_else(|| key.error(format_args!("a key must be text; {QUOTING_ADVICE}")))?;
            if key.text == "<<" {
                for base in value.items().unwrap_or(std::slice::from_ref(&value)) {
                    let inherited = base.entries().ok_or_else(|| base.error("`<<` takes mappings"))?;
                    merged.extend_from_slice(inherited);
                }
            } else if keys.insert(key.text.clone()) {
                entries.push((key, value));
            } else {
                return Err(key.error(format_args!("`{}` is given twice; remove one", key.text)));
            }
        }
        entries.extend(merged.into_iter().filter(|(key, _)| keys.insert(key.text.clone())));
        Ok(entries)
    }
}

const QUOTING_ADVICE: &str =
    "if the value is an expression or has `${ }` in it, put all of it in single quotes";

fn start_of(span: &Span) -> usize {
    span.start.byte_offset().unwrap_or(0)
}

fn syntax_error(source: &str, error: &ScanError) -> ConfigError {
    let start = source.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
    let line = source.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let has_no_break_space = |line: &str| line.contains(":\u{A0}") || line.starts_with('\u{A0}');
    let value = line.split_once(": ").map_or("", |(_, value)| value);
    let advice = if source.lines().take(error.marker().line()).any(has_no_break_space) {
        "it has no-break spaces, as text from a web page does; replace them with spaces"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if value.contains(['{', '[', '"', ':', '@', '*', '%']) {
        QUOTING_ADVICE
    } else {
        "check the indentation, and that quotes and brackets are closed"
    };
    ConfigError::at(start, format_args!("this is not valid YAML ({}); {advice}", error.info()))
}
