use flyball_engine::{Message, MessageError, Origin};
use flyball_json::Array;
use flyball_yaml::{ConfigError, Node};

use super::{Compiled, Compiler, Expression};

/// A setting that is one expression for a list, or a YAML list with an expression for each item. Without quotes,
/// `[.id, .total]` is the second.
pub enum ListSetting {
    /// The name of the setting, and its expression.
    Whole(&'static str, Compiled),
    /// An expression for each item.
    Items(Vec<Compiled>),
}

impl Compiler {
    /// Compiles the setting `name`, which is written at `node`.
    pub fn list(&self, name: &'static str, node: &Node) -> Result<ListSetting, ConfigError> {
        let compile = |node: &Node| self.expression(&node.read::<Expression>(&format!("`{name}`"), self)?);
        match node.items() {
            Some(items) => items.iter().map(compile).collect::<Result<_, _>>().map(ListSetting::Items),
            None => Ok(ListSetting::Whole(name, compile(node)?)),
        }
    }
}

impl ListSetting {
    /// The list for `message`.
    pub fn items(&self, message: &Message, origin: &dyn Origin) -> Result<Array, MessageError> {
        match self {
            Self::Whole(name, list) => list.list(name, message, origin),
            Self::Items(items) => items.iter().map(|item| item.single(Some((message, origin)))).collect(),
        }
    }
}
