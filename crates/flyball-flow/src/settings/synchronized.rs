use std::sync::Arc;

use flyball_component::settings::{Compiler, Tree};
use flyball_engine::{LockNames, Message, MessageError, Origin};
use flyball_json::Value;
use flyball_yaml::{ConfigError, Node};

/// A step's key `synchronized`.
pub(crate) struct Synchronized(Tree);

impl Synchronized {
    pub fn compile(node: &Node, compiler: &Compiler) -> Result<Box<dyn LockNames>, ConfigError> {
        if node.scalar().is_none() && node.items().is_none() {
            return Err(node.error("`synchronized` must be the name of a lock, or a list of them"));
        }
        Ok(Box::new(Self(compiler.tree_of_text(node)?)))
    }
}

impl LockNames for Synchronized {
    fn names(&self, message: &Message, origin: &dyn Origin) -> Result<Vec<Arc<str>>, MessageError> {
        let value = self.0.value(message, origin)?;
        let names = value
            .items()
            .iter()
            .flat_map(Value::items)
            .filter(|name| !matches!(name, Value::Null))
            .map(Value::to_text);
        Ok(names.filter(|name| !name.trim().is_empty()).map(Arc::from).collect())
    }
}
