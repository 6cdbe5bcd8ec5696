use flyball_engine::{Message, MessageError, Origin};
use flyball_json::{Object, Text, Value};
use flyball_yaml::{ConfigError, Node, Scalar, Verbatim};

use super::{Compiler, Pattern};

/// A setting that is any JSON value, with `${ }` in its strings.
pub enum Tree {
    /// A value with no `${ }` in it.
    Plain(Value),
    /// A string.
    Text(Pattern),
    /// A list.
    List(Vec<Tree>),
    /// A mapping.
    Map(Vec<(Text, Tree)>),
}

impl Compiler {
    /// Compiles a setting that is any JSON value.
    pub fn tree(&self, node: &Node) -> Result<Tree, ConfigError> {
        self.tree_with(node, &|scalar| scalar.text().contains("${"))
    }

    /// Like [`Self::tree`], where all that is written out is text, as `007` and `null` are to a program.
    pub fn tree_of_text(&self, node: &Node) -> Result<Tree, ConfigError> {
        self.tree_with(node, &|_| true)
    }

    fn tree_with(&self, node: &Node, is_text: &dyn Fn(&Scalar) -> bool) -> Result<Tree, ConfigError> {
        let child = |node| self.tree_with(node, is_text);
        Ok(match (node.scalar(), node.items(), node.entries()) {
            (Some(scalar), ..) if is_text(&scalar) => Tree::Text(self.pattern(&scalar)?),
            (None, Some(items), _) => Tree::List(items.iter().map(child).collect::<Result<_, _>>()?),
            (None, _, Some(entries)) => Tree::Map(
                entries
                    .iter()
                    .map(|(key, node)| Ok((key.text().into(), child(node)?)))
                    .collect::<Result<_, _>>()?,
            ),
            _ => Tree::Plain(node.to_value(&Verbatim)?),
        })
    }
}

impl Tree {
    /// The value, if it is the same for every message.
    pub fn constant(&self) -> Option<Value> {
        match self {
            Self::Plain(value) => Some(value.clone()),
            Self::Text(pattern) => pattern.constant(),
            Self::List(items) => items.iter().map(Self::constant).collect::<Option<_>>().map(Value::Array),
            Self::Map(fields) => {
                let fields = fields.iter().map(|(key, tree)| Some((key.clone(), tree.constant()?)));
                fields.collect::<Option<Object>>().map(Into::into)
            }
        }
    }

    /// The value for `message`.
    pub fn value(&self, message: &Message, origin: &dyn Origin) -> Result<Value, MessageError> {
        match self {
            Self::Plain(value) => Ok(value.clone()),
            Self::Text(pattern) => pattern.value(message, origin),
            Self::List(items) => items
                .iter()
                .map(|item| item.value(message, origin))
                .collect::<Result<_, _>>()
                .map(Value::Array),
            Self::Map(fields) => {
                let fields = fields.iter().map(|(key, tree)| Ok((key.clone(), tree.value(message, origin)?)));
                fields.collect::<Result<Object, _>>().map(Into::into)
            }
        }
    }

    /// The fields of a setting that has to be a mapping, as text. Those that are null are left out.
    pub fn pairs(
        &self,
        setting: &str,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<Vec<(Text, String)>, MessageError> {
        let Value::Object(fields) = self.value(message, origin)? else {
            return Err(MessageError::new(
                "expression",
                400,
                format_args!("`{setting}` must be a mapping of names to values"),
            ));
        };
        let given = fields.iter().filter(|(_, value)| !matches!(value, Value::Null));
        Ok(given.map(|(name, value)| (name.clone(), value.to_text().into_owned())).collect())
    }
}

/// Stands in a settings type for a [`Tree`], which is compiled from its node.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[schemars(inline, with = "String", extend("format" = "templates"))]
pub struct AnyTree(serde::de::IgnoredAny);
