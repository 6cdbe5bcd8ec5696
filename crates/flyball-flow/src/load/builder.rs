//! What is collected while the steps of a flow are built, and the lists that they stand in.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;

use flyball_component::FlowContext;
use flyball_component::settings::Compiler;
use flyball_yaml::{ConfigError, Node};

use super::declarations::Declarations;
use super::mocks::Mocks;
use super::step::{StepReader, UnwiredStep};
use crate::settings::Pools;

const MAX_STEPS: usize = 2000;
/// Past this, each step is read only up to its first error.
const MAX_ERRORS: usize = 200;

/// A verb reaches this again when it builds its inner steps, so what changes is in cells.
pub(super) struct FlowBuilder<'a> {
    pub flow: &'a FlowContext,
    pub mocks: Option<&'a dyn Mocks>,
    pub pools: RefCell<Pools>,
    pub errors: RefCell<Vec<ConfigError>>,
    pub declarations: RefCell<Declarations>,
    pub side_outputs: RefCell<Vec<UnwiredStep>>,
    steps_read: Cell<usize>,
}

/// A list of steps: a flow's own, or those inside a step.
#[derive(Clone)]
pub(super) struct StepList {
    pub compiler: Compiler,
    /// The file that it is written in, after those that have led there.
    pub files: Vec<PathBuf>,
    /// The names of the steps around it, outermost first.
    pub outer_names: Vec<String>,
    /// Those of them that the flow has given.
    pub outer_given_names: Vec<String>,
    pub is_in_transaction: bool,
    /// Whether a step around it, inside the same transaction, may go on after a failure.
    pub may_survive_failure: bool,
}

impl<'a> FlowBuilder<'a> {
    pub fn new(flow: &'a FlowContext, mocks: Option<&'a dyn Mocks>, pools: Pools) -> Self {
        Self {
            flow,
            mocks,
            pools: pools.into(),
            errors: RefCell::default(),
            declarations: RefCell::default(),
            side_outputs: RefCell::default(),
            steps_read: Cell::new(0),
        }
    }

    pub fn report(&self, errors: impl IntoIterator<Item = ConfigError>) {
        self.errors.borrow_mut().extend(errors);
    }

    /// Adds the pools that the file with this `root` declares.
    pub fn add_pools(&self, root: &Node, compiler: &Compiler) {
        let known = self.pools.borrow().clone();
        let read = |root: &Node| known.clone().with(root, compiler);
        match read(root) {
            Ok(pools) => *self.pools.borrow_mut() = pools,
            Err(first) => {
                self.report(root.all_errors(first, |root| read(root).map(drop)));
                self.pools.borrow_mut().add_names(root);
            }
        }
    }

    /// Reads the `steps` of `owner`, or `owner` itself if it is a list. A step with errors gets a placeholder.
    pub fn read_steps(
        &self,
        owner: &Node,
        example: &str,
        list: &StepList,
    ) -> Result<Vec<UnwiredStep>, ConfigError> {
        let node = owner.get("steps").unwrap_or(owner);
        let nodes = node.items().filter(|steps| !steps.is_empty()).ok_or_else(|| {
            node.error(format_args!(
                "this needs `steps`, a list whose items start with a dash: `- {example}`"
            ))
        })?;
        let reader = StepReader::new(self, list, nodes);
        let mut steps = Vec::new();
        for (position, node) in (1..).zip(nodes) {
            let steps_read = self.steps_read.get() + 1;
            self.steps_read.set(steps_read);
            if steps_read > MAX_STEPS {
                return Err(node.error(format_args!("a flow can have at most {MAX_STEPS} steps")));
            }
            steps.push(reader.read(node, position).unwrap_or_else(|first| {
                let errors = node.all_errors(first, |rest| {
                    self.steps_read.set(steps_read);
                    let has_room = self.errors.borrow().len() < MAX_ERRORS;
                    if has_room { reader.read(rest, position).map(drop) } else { Ok(()) }
                });
                self.report(errors);
                UnwiredStep::placeholder(node, position, &self.flow.registry)
            }));
        }
        Ok(steps)
    }
}
