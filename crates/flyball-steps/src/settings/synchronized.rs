use std::sync::Arc;

use flyball_engine::{Failure, LockNames, Message, Origin};
use flyball_json::Value;
use flyball_yaml::{Mistake, Node};

use super::{Compiler, Tree};

/// A step's key `synchronized`.
pub(crate) struct Synchronized(Tree);

impl Synchronized {
    pub fn compile(node: &Node, compiler: &Compiler) -> Result<Box<dyn LockNames>, Mistake> {
        if node.scalar().is_none() && node.items().is_none() {
            return Err(node.mistake("`synchronized` must be the name of a lock, or a list of them"));
        }
        Ok(Box::new(Self(compiler.tree_of_text(node)?)))
    }
}

impl LockNames for Synchronized {
    fn names(&self, message: &Message, origin: &dyn Origin) -> Result<Vec<Arc<str>>, Failure> {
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
