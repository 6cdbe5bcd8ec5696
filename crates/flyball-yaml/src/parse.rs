//! Builds nodes from the YAML parser's events.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle, ScanError, Span, StrInput};

use crate::node::Content;
use crate::{ConfigError, Node, Scalar};

const MAX_DEPTH: usize = 100;
const MAX_BARE_DASHES: usize = 32;
/// What a document may weigh with its aliases written out. A node weighs 32 and its text.
const MAX_WEIGHT: usize = 128 << 20;

struct Builder<'a> {
    source: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    weight: usize,
    deepest: usize,
}

struct Anchored {
    node: Node,
    weight: usize,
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
    let mut builder = Builder { source, events, anchors: HashMap::new(), weight: 0, deepest: 0 };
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
            match self.events.next().transpose().map_err(|error| syntax_mistake(self.source, &error))? {
                None | Some((Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _)) => return Ok(None),
                Some((event, span)) if event.is_node() => break (event, span),
                Some(_) => {}
            }
        };
        let (start, weight_before) = (start_of(&span), self.weight);
        let deepest_before = std::mem::take(&mut self.deepest);
        self.charge(32, depth, start)?;
        let (content, anchor) = match event {
            Event::Scalar { tag: Some(tag), .. } if !tag.is_yaml_core_schema() => {
                return Err(ConfigError::at(
                    start,
                    "YAML reads a `!` before a value as a tag; put the value in quotes",
                ));
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.charge(value.len(), depth, start)?;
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
                self.charge(known.weight, depth + known.height, start)?;
                self.deepest = self.deepest.max(deepest_before);
                return Ok(Some(node));
            }
            _ => return Err(ConfigError::at(start, "an alias cannot stand inside the value that it names")),
        };
        let node = Node { start, content };
        if anchor != 0 {
            let (weight, height) = (self.weight - weight_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { node: node.clone(), weight, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(Some(node))
    }

    fn charge(&mut self, weight: usize, depth: usize, start: usize) -> Result<(), ConfigError> {
        (self.weight, self.deepest) = (self.weight + weight, self.deepest.max(depth));
        let message = if depth > MAX_DEPTH {
            format!("this is nested deeper than the limit of {MAX_DEPTH} levels")
        } else if self.weight > MAX_WEIGHT {
            format!("with its aliases written out, the file passes the limit of {} MiB", MAX_WEIGHT >> 20)
        } else {
            return Ok(());
        };
        Err(ConfigError::at(start, message))
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<(Scalar, Node)>, ConfigError> {
        let (mut entries, mut merged, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
        while let Some(key) = self.node(depth)? {
            let value = self.node(depth)?.ok_or_else(|| key.error("this key has no value"))?;
            let key = key.scalar().ok_or_else(|| key.error(format_args!("a key must be text; {QUOTE}")))?;
            if key.text == "<<" {
                for base in value.items().unwrap_or(std::slice::from_ref(&value)) {
                    merged
                        .extend_from_slice(base.entries().ok_or_else(|| base.error("`<<` takes mappings"))?);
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

const QUOTE: &str = "if the value is an expression or has `${ }` in it, put all of it in single quotes";

fn start_of(span: &Span) -> usize {
    span.start.byte_offset().unwrap_or(0)
}

fn syntax_mistake(source: &str, error: &ScanError) -> ConfigError {
    let start = source.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
    let line = source.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let advice = if source
        .lines()
        .take(error.marker().line())
        .any(|line| line.contains(":\u{A0}") || line.starts_with('\u{A0}'))
    {
        "it has no-break spaces, as text from a web page does; replace them with spaces"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if line
        .split_once(": ")
        .is_some_and(|(_, value)| value.contains(['{', '[', '"', ':', '@', '*', '%']))
    {
        QUOTE
    } else {
        "check the indentation, and that quotes and brackets are closed"
    };
    ConfigError::at(start, format_args!("this is not valid YAML ({}); {advice}", error.info()))
}
