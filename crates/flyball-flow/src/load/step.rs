//! Reads one step: builds its verb, and applies the keys that all steps share.

use std::collections::HashSet;
use std::sync::Arc;

use flyball_component::state::StateKind;
use flyball_component::{BuildContext, Built, Grouping, Nesting, Policy, Registry, Role, SideOutput, Verb};
use flyball_engine::{Step, Work};
use flyball_yaml::{ConfigError, Node, Scalar, Verbatim};

use super::buffers::{add_buffer, listener_of};
use super::builder::{FlowBuilder, StepList};
use super::guarantees::CrashFacts;
use super::inner::StepLoader;
use super::keys::{CommonKeys, likely_verb, verb_of};
use super::mocks::EmptySource;
use super::view::GraphView;
use crate::policy::{defer_until_commit, with_attempts, with_once};
use crate::settings::Synchronized;
use crate::trial::Trial;

/// A step that is not yet connected.
pub(super) struct UnwiredStep {
    pub step: Step,
    pub verb: &'static str,
    /// The name that an `input` knows it by.
    pub name: String,
    pub ports: Vec<String>,
    pub input: Option<Vec<Scalar>>,
    pub node: Node,
    pub grouping: Grouping,
    /// The name of its one port, if it has a side output without one.
    pub main_port: Option<&'static str>,
    /// The name of the step that sends its [`SideOutput`], and the port that this leaves by.
    pub side_output: Option<(String, Option<&'static str>)>,
    pub inner_view: Vec<GraphView>,
    pub crash_facts: CrashFacts,
    /// Whether its state, if any, is only how far files are written.
    pub saves_only_output: bool,
    /// Whether it only keeps the place of a step that has an error. It then has any port.
    pub is_placeholder: bool,
}

/// Reads the steps of one list.
pub(super) struct StepReader<'a> {
    builder: &'a FlowBuilder<'a>,
    list: &'a StepList,
    /// All that the `input` keys in the list name.
    inputs: HashSet<String>,
    reads_error_port: bool,
}

impl UnwiredStep {
    pub fn new(name: &str, verb: &'static str, work: Work, node: &Node) -> Self {
        Self {
            step: Step::new(name, work),
            verb,
            name: name.into(),
            ports: Vec::new(),
            input: None,
            node: node.clone(),
            grouping: Grouping::Keep,
            main_port: None,
            side_output: None,
            inner_view: Vec::new(),
            crash_facts: CrashFacts::default(),
            saves_only_output: false,
            is_placeholder: false,
        }
    }

    /// Stands for a step with an error, so that the steps around it are not blamed too.
    pub fn placeholder(node: &Node, position: usize, registry: &Registry) -> Self {
        let verb = likely_verb(node, registry);
        let verb_name = verb.map_or("step", |verb| verb.name);
        let name = node.get("name").and_then(Node::scalar);
        let name = name.map_or_else(|| format!("{verb_name}-{position}"), |name| name.text().into());
        let is_source = verb.is_some_and(|verb| verb.role == Role::Source);
        let work = if is_source { Work::Source(Box::new(EmptySource)) } else { Work::ScopeInput };
        let input =
            node.get("input").filter(|_| !is_source).and_then(|input| input.read("`input`", &Verbatim).ok());
        let grouping = verb.map_or(Grouping::Keep, |verb| verb.grouping);
        Self { input, grouping, is_placeholder: true, ..Self::new(&name, verb_name, work, node) }
    }

    /// The key that gives it a buffer, if any, and where that is written.
    pub fn buffer_key(&self) -> Option<(&'static str, &Node)> {
        let exactly_once = self.crash_facts.writes_exactly_once().then(|| {
            let settings = self.node.get(self.verb).unwrap_or(&self.node);
            ("exactly_once", settings.get("exactly_once").unwrap_or(settings))
        });
        exactly_once.or(self
            .crash_facts
            .has_buffer
            .then(|| ("buffer", self.node.get("buffer").unwrap_or(&self.node))))
    }

    pub fn is_source(&self) -> bool {
        matches!(self.step.work, Work::Source(_))
    }
}

impl<'a> StepReader<'a> {
    pub fn new(builder: &'a FlowBuilder<'a>, list: &'a StepList, nodes: &[Node]) -> Self {
        // An `input` that is wrong is reported when its own step is read.
        let inputs = nodes
            .iter()
            .filter_map(|node| node.get("input")?.read::<Vec<Scalar>>("`input`", &list.compiler).ok());
        let inputs: HashSet<String> = inputs.flatten().map(|input| input.text().into()).collect();
        let reads_error_port = inputs.iter().any(|input| input.ends_with(".error"));
        Self { builder, list, inputs, reads_error_port }
    }

    /// `position` counts from 1.
    pub fn read(&self, node: &Node, position: usize) -> Result<UnwiredStep, ConfigError> {
        let compiler = &self.list.compiler;
        let (verb, settings) = verb_of(node, &self.builder.flow.registry)?;
        let mut keys: CommonKeys = node.without(verb.name).read("a step", compiler)?;
        let name = keys.name.clone().unwrap_or_else(|| format!("{}-{position}", verb.name));
        let policy = self.policy(&mut keys, verb, node)?;
        let nesting = self.nesting(&name, keys.name.is_some(), &policy);
        let step_name = keys.name.clone().unwrap_or_else(|| nesting.path.clone());
        let loader = StepLoader {
            builder: self.builder,
            list: self.list,
            inputs: &self.inputs,
            name: &name,
            is_named: keys.name.is_some(),
            step_name: &step_name,
            settings,
            may_survive_failure: nesting.may_survive_failure,
            inner: Default::default(),
        };
        let context = BuildContext {
            flow: self.builder.flow,
            verb: verb.name,
            step: &step_name,
            settings,
            compiler,
            policy: &policy,
            nesting: &nesting,
            loader: &loader,
        };

        let state = &self.builder.flow.state;
        let declared_before = state.declared();
        let Built { work, capabilities, ports, side_output, resource } = (verb.build)(&context)?;
        let mut unwired = UnwiredStep::new(&step_name, verb.name, work, node);
        unwired.name = name.clone();
        unwired.grouping = verb.grouping;
        unwired.step.ports = ports.len().max(1);
        unwired.ports = ports;
        unwired.crash_facts = CrashFacts::new(verb.role, &capabilities, keys.once.is_some());
        unwired.crash_facts.has_buffer = keys.buffer.is_some();
        if !nesting.is_inner {
            let handles = state.handles_since(declared_before);
            unwired.saves_only_output = handles.iter().all(|handle| handle.kind() == StateKind::Output);
            unwired.step.on_barrier = listener_of(handles);
        }
        let exactly_once = capabilities.exactly_once.clone();
        let applies_retry = capabilities.applies_retry;
        let is_deferred = nesting.is_in_transaction && !capabilities.ignores_transactions;
        let mut declarations = self.builder.declarations.borrow_mut();
        declarations
            .add(&step_name, unwired.is_source(), capabilities)
            .map_err(|conflict| context.error("path", conflict))?;
        if let Some(resource) = resource {
            declarations.add_resource(resource);
        }
        drop(declarations);

        let mocks = self.builder.mocks;
        let declared_before_mock = state.declared();
        match mocks
            .and_then(|mocks| mocks.replacement(&unwired.step.work, verb, unwired.crash_facts, &context))
        {
            Some(mock) => {
                unwired.step.work = mock;
                unwired.step.on_barrier = listener_of(state.handles_since(declared_before_mock));
            }
            None => {
                if let Some((graph, view)) = loader.inner.take() {
                    unwired.step.inner = Some(graph);
                    unwired.inner_view = view;
                }
            }
        }
        if let Some(names) = node.get("synchronized").filter(|_| keys.synchronized.is_some()) {
            unwired.step.locks = Some(Synchronized::compile(names, compiler)?);
        }
        check_keys_fit(&unwired, &keys, applies_retry, &context)?;
        add_buffer(&mut unwired, keys.buffer, exactly_once, self.builder, &context)?;
        unwired.step = wrap(unwired.step, &keys, is_deferred, mocks.map(|mocks| mocks.trial()), &context)?;
        self.place(&mut unwired, keys)?;
        if let Some(side_output) = side_output {
            self.add_side_output(&mut unwired, side_output);
        }
        Ok(unwired)
    }

    fn policy(&self, keys: &mut CommonKeys, verb: &Verb, node: &Node) -> Result<Policy, ConfigError> {
        let timeout = keys.timeout.map(|timeout| timeout.0).or(verb.default_timeout);
        if timeout.is_some_and(|timeout| timeout.is_zero()) {
            return Err(node.get("timeout").unwrap_or(node).error("`timeout` must be above 0"));
        }
        let retry = keys.retry.take().map(|retry| retry.compile(&self.list.compiler)).transpose()?;
        Ok(Policy {
            retry: retry.map(Arc::new),
            timeout,
            is_per_message: keys.repeat.is_some() || keys.once.is_some(),
            is_unordered: keys.ordered == Some(false),
        })
    }

    fn nesting(&self, name: &str, is_named: bool, policy: &Policy) -> Nesting {
        let list = self.list;
        let after =
            |outer: &[String]| Vec::from_iter(outer.iter().map(String::as_str).chain([name])).join("/");
        Nesting {
            file: list.files.last().cloned().unwrap_or_default(),
            path: after(&list.outer_names),
            given_names: is_named.then(|| after(&list.outer_given_names)),
            is_inner: !list.outer_names.is_empty(),
            is_in_transaction: list.is_in_transaction,
            may_survive_failure: list.may_survive_failure || policy.retry.is_some() || self.reads_error_port,
        }
    }

    /// Applies the keys that say where in the flow, and on which threads, the step runs.
    fn place(&self, unwired: &mut UnwiredStep, keys: CommonKeys) -> Result<(), ConfigError> {
        let node = &unwired.node;
        let pool = keys
            .pool
            .map(|name| self.builder.pools.borrow().choose(&name, node.get("pool").unwrap_or(node)))
            .transpose()?;
        let step = &mut unwired.step;
        // A call that occupies a thread would stop a simulation, which has only one.
        step.pool = pool.filter(|_| self.builder.mocks.is_none());
        step.model = keys.threading.map(|threading| threading.model);
        step.queue = keys.queue;
        step.concurrency = keys.concurrency.map(|concurrency| concurrency.0);
        step.ordered = keys.ordered.unwrap_or(true);
        unwired.input = keys.input;
        Ok(())
    }

    fn add_side_output(&self, unwired: &mut UnwiredStep, SideOutput { source, port, main_port }: SideOutput) {
        let name = format!("{}/{}", unwired.step.name, port.unwrap_or("output"));
        let source = self.builder.mocks.map_or(source, |mocks| mocks.side_output(&name));
        let sender = UnwiredStep::new(&name, unwired.verb, Work::Source(source), &unwired.node);
        self.builder.side_outputs.borrow_mut().push(sender);
        unwired.main_port = main_port;
        unwired.side_output = Some((name, port));
    }
}

/// Refuses the shared keys that mean nothing for this kind of step.
fn check_keys_fit(
    unwired: &UnwiredStep,
    keys: &CommonKeys,
    applies_retry: bool,
    context: &BuildContext<'_>,
) -> Result<(), ConfigError> {
    let UnwiredStep { node, verb, .. } = unwired;
    let waiting_keys = [
        ("retry", context.policy.retry.is_some() && !applies_retry),
        ("timeout", context.policy.timeout.is_some() && !applies_retry),
        ("repeat", keys.repeat.is_some()),
        ("once", keys.once.is_some()),
    ];
    let waits = matches!(unwired.step.work, Work::Async(_));
    if let Some((key, _)) = waiting_keys.into_iter().find(|&(_, is_given)| is_given && !waits) {
        return Err(node.get(key).unwrap_or(node).error(format_args!(
            "`{key}` is for steps that wait, such as `call_http`, `run` and `scope`, not for `{verb}`; remove it"
        )));
    }
    for key in ["input", "queue", "buffer"] {
        if let Some(written) = node.get(key).filter(|_| unwired.is_source()) {
            return Err(written.error(format_args!("`{verb}` is a source, so it has no `{key}`; remove it")));
        }
    }
    Ok(())
}

/// Puts the runtime's part around the verb's work.
fn wrap(
    mut step: Step,
    keys: &CommonKeys,
    is_deferred: bool,
    trial: Option<Arc<Trial>>,
    context: &BuildContext<'_>,
) -> Result<Step, ConfigError> {
    step.work = match step.work {
        Work::Async(operator) => {
            let operator = with_attempts(operator, keys.repeat.as_ref(), step.buffer.is_some(), context)?;
            match &keys.once {
                Some(key) => Work::Async(with_once(operator, &mut step.locks, key, trial, context)?),
                None => Work::Async(operator),
            }
        }
        sink if sink.is_sink() && is_deferred => {
            let (work, inner) = defer_until_commit(sink, context.step);
            step.inner = Some(inner);
            work
        }
        work => work,
    };
    Ok(step)
}
