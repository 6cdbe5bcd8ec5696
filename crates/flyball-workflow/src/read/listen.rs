//! `emit` and `listen`.

use flyball_jq::Program;
use flyball_json::{Text, Value};
use flyball_yaml::{ConfigError, Node, Scalar, Verbatim};

use super::Reader;
use super::expressions::{embedded, variable};
use super::mapping::Mapping;
use crate::definition::{Correlation, Each, Filter, Kind, Listen, Pattern, Strategy, Until};
use crate::interest::canonical;

/// A dot alone does not make a regular expression, for most types have some.
const REGEX_SIGNS: [char; 9] = ['*', '+', '?', '[', '(', '|', '^', '$', '\\'];

impl Reader<'_> {
    pub(super) fn emit(&self, node: &Node) -> Result<Kind, ConfigError> {
        let event = Mapping::new(node, "`emit`", &["event"])?.need("event")?;
        let with = Mapping::new(event, "`event`", &["with"])?.need("with")?;
        with.get("type").ok_or_else(|| with.error("an event needs a `type`"))?;
        Ok(Kind::Emit(self.template(with)?))
    }

    pub(super) fn listen(&mut self, task: Mapping<'_>, pointer: &str) -> Result<Kind, ConfigError> {
        let listen = Mapping::new(task.need("listen")?, "`listen`", &["to", "read"])?;
        let to = Mapping::new(listen.need("to")?, "`to`", &["one", "any", "all", "until"])?;
        let until = to.with("until", |node| match node.scalar() {
            Some(_) => self.condition(node).map(Until::Holds),
            None => self.strategy(Mapping::new(node, "`until`", &["one", "any", "all"])?).map(Until::Events),
        })?;
        Ok(Kind::Listen(Box::new(Listen {
            to: self.strategy(to)?,
            until: until.filter(|_| to.node.get("any").is_some()),
            read: listen.setting("read")?.unwrap_or_default(),
            each: task.with("foreach", |node| self.foreach(node, &format!("{pointer}/foreach")))?,
        })))
    }

    fn foreach(&mut self, node: &Node, pointer: &str) -> Result<Each, ConfigError> {
        let each = Mapping::new(node, "`foreach`", &["item", "at", "do", "output", "export"])?;
        let item = variable(each, "item", "item")?;
        let index = variable(each, "at", "index")?;
        let body = self.binding(&[&item, &index], |reader| {
            let body = each.with("do", |list| reader.list(list, &format!("{pointer}/do")))?;
            let body = body.unwrap_or_else(|| reader.add(Kind::Do(Vec::new()), pointer.into()));
            reader.data_flow(body, each)?;
            Ok(body)
        })?;
        Ok(Each { item, index, body })
    }

    pub(super) fn strategy(&self, strategy: Mapping<'_>) -> Result<Strategy, ConfigError> {
        let (key, node) = strategy.one_of(&["one", "any", "all"])?;
        let filters = match (key, node.items()) {
            ("one", _) => vec![self.filter(node)?],
            ("any", Some([])) => vec![Filter::default()],
            (_, Some(items @ [_, ..])) => {
                items.iter().map(|item| self.filter(item)).collect::<Result<_, _>>()?
            }
            _ => {
                return Err(
                    node.error(format_args!("`{key}` must be a list of filters, each starting `- with:`"))
                );
            }
        };
        Ok(Strategy { filters, needs_all: key == "all" })
    }

    fn filter(&self, node: &Node) -> Result<Filter, ConfigError> {
        let filter = Mapping::new(node, "a filter", &["with", "correlate"])?;
        let with = filter.need("with")?;
        let attributes = self.patterns(entries(with, "`with` must be a mapping, as in `type: paid`")?)?;
        let kind = attributes.iter().find_map(|(key, pattern)| match pattern {
            Pattern::Equal(kind) if key.as_str() == "type" => Some(kind.to_text().into()),
            _ => None,
        });
        let correlate =
            filter.with("correlate", |node| entries(node, "`correlate` must be a mapping of names"))?;
        let correlations = correlate.unwrap_or_default().iter().map(|(name, node)| {
            let correlation = Mapping::new(node, "a correlation", &["from", "expect"])?;
            let from = correlation.need("from")?;
            let expect = correlation.with("expect", |node| self.template(node))?;
            Ok(Correlation { name: name.text().into(), from: self.expression(from)?, expect })
        });
        let correlations = correlations.collect::<Result<_, _>>()?;
        let mut constants = constants(&attributes, ".");
        constants.retain(|(path, _)| path != r#".["type"]"#);
        Ok(Filter { kind, written: with.to_value(&Verbatim)?, attributes, constants, correlations })
    }

    fn patterns(&self, entries: &[(Scalar, Node)]) -> Result<Vec<(Text, Pattern)>, ConfigError> {
        entries.iter().map(|(key, node)| Ok((key.text().into(), self.pattern(node)?))).collect()
    }

    fn pattern(&self, node: &Node) -> Result<Pattern, ConfigError> {
        Ok(match node.to_value(&Verbatim)? {
            Value::Object(_) => Pattern::Fields(self.patterns(node.entries().unwrap_or_default())?),
            Value::String(text) if embedded(&text).is_some() => Pattern::Test(self.expression(node)?.into()),
            Value::String(text) if text.contains(REGEX_SIGNS) => {
                let source = format!(
                    ". == {} or test({})",
                    Value::from(text.clone()),
                    Value::from(format!("^(?:{text})$"))
                );
                self.compile(&source, Program::compile)
                    .map_or(Pattern::Equal(text.into()), |test| Pattern::Test(test.into()))
            }
            value => Pattern::Equal(value),
        })
    }
}

/// The fields below the expression `parent` that can have only one value, sorted so that filters share their shape.
fn constants(patterns: &[(Text, Pattern)], parent: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (key, pattern) in patterns {
        let path = format!("{parent}[{}]", Value::from(key.clone()));
        match pattern {
            Pattern::Equal(value) => found.extend(canonical(value).map(|text| (path, text))),
            Pattern::Fields(fields) => found.extend(constants(fields, &path)),
            Pattern::Test(_) => {}
        }
    }
    found.sort();
    found
}

fn entries<'a>(node: &'a Node, message: &str) -> Result<&'a [(Scalar, Node)], ConfigError> {
    node.entries().ok_or_else(|| node.error(message))
}
