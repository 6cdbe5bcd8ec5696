//! What a verb can ask of the loader. Mostly that is to read the steps inside its step, from its settings or from a file.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;

use flyball_component::paths::resolved;
use flyball_component::settings::Compiler;
use flyball_component::{InnerParams, InnerSteps, Loader};
use flyball_engine::{Graph, Model};
use flyball_json::Text;
use flyball_yaml::{ConfigError, Node, Scalar, suggest};

use super::builder::{FlowBuilder, StepList};
use super::file::{FlowFile, fingerprint};
use super::params;
use super::view::GraphView;
use super::wiring::{self, Ends};

const MAX_DEPTH: usize = 32;

/// The loader as one step sees it.
pub(super) struct StepLoader<'a> {
    pub builder: &'a FlowBuilder<'a>,
    /// The list that the step is in, and all that the `input` keys there name.
    pub list: &'a StepList,
    pub inputs: &'a HashSet<String>,
    /// Its name in that list, and its name in reports.
    pub name: &'a str,
    pub step_name: &'a str,
    pub is_named: bool,
    pub settings: &'a Node,
    pub may_survive_failure: bool,
    /// The steps inside it, once its verb has asked for them.
    pub inner: RefCell<Option<(Graph, Vec<GraphView>)>>,
}

impl Loader for StepLoader<'_> {
    fn inner_steps(&self, file: Option<&Path>, is_transaction: bool) -> Result<InnerSteps, ConfigError> {
        let params = match file {
            Some(file) => self.read_file(file, is_transaction)?,
            None => self.read_inline(is_transaction)?,
        };
        let has_effects = self.inner.borrow().as_ref().is_some_and(|(graph, _)| graph.has_effects());
        Ok(InnerSteps { params, has_effects })
    }

    fn is_port_read(&self, port: &str) -> bool {
        self.inputs.contains(&format!("{}.{port}", self.name))
    }

    fn report(&self, error: ConfigError) {
        self.builder.report([error]);
    }
}

impl StepLoader<'_> {
    fn read_inline(&self, is_transaction: bool) -> Result<InnerParams, ConfigError> {
        let (fixed, inherited) = self.list.compiler.params();
        let params = self.with_given(InnerParams { fixed, inherited, varying: Vec::new() })?;
        let list = self.inner_list(self.list.compiler.clone(), &params, is_transaction)?;
        self.build(self.settings, &list, None)?;
        Ok(params)
    }

    fn read_file(&self, file: &Path, is_transaction: bool) -> Result<InnerParams, ConfigError> {
        let setting = self.settings.get("file").unwrap_or(self.settings);
        let folder = self.list.files.last().and_then(|own| own.parent()).unwrap_or(Path::new(""));
        let path = folder.join(file);
        if self.list.files.iter().any(|earlier| resolved(earlier) == resolved(&path)) {
            return Err(
                setting.error(format_args!("{} leads back to itself; remove this step", path.display()))
            );
        }
        let document = self.builder.flow.files.open(&path).map_err(|invalid| setting.error(invalid))?;
        // An error in that file is shown at this step, with its own position.
        let explain = |error: ConfigError| setting.error(document.explain(&error));

        let given = self.given_params()?;
        let compiler = self.list.compiler.for_file();
        let is_given = |name: &str| given.iter().any(|(known, _)| known.text() == name);
        let defaults = params::defaults(&document, &compiler, is_given).map_err(explain)?;
        let params = self.with_given(InnerParams { fixed: defaults.clone(), ..InnerParams::default() })?;
        self.builder.declarations.borrow_mut().input_files.push(resolved(&path));

        let mut list = self.inner_list(compiler, &params, is_transaction)?;
        list.files.push(path);
        let known_errors = self.builder.errors.borrow().len();
        let built = self.build_file(document.root(), &list);
        for error in &mut self.builder.errors.borrow_mut()[known_errors..] {
            *error = explain(error.clone());
        }
        built.map_err(explain)?;
        let version = fingerprint(document.root(), Default::default()).map_err(explain)?;
        self.builder.declarations.borrow_mut().included_files.insert(file.display().to_string(), version);

        // An expression that was not reached because of an error may be the one that reads a parameter.
        let is_complete = self.builder.errors.borrow().len() == known_errors;
        let is_known =
            |name: &str| defaults.get(&name.into()).is_some() || list.compiler.params_read().contains(name);
        if let Some((name, _)) = given.iter().find(|(name, _)| is_complete && !is_known(name.text())) {
            let advice = suggest(name.text(), defaults.keys().map(|key| key.as_str()));
            return Err(name.error(format_args!(
                "{} has no parameter `{}`; {advice}",
                document.name(),
                name.text()
            )));
        }
        Ok(params)
    }

    fn given_params(&self) -> Result<&[(Scalar, Node)], ConfigError> {
        let Some(node) = self.settings.get("params") else { return Ok(&[]) };
        node.entries().ok_or_else(|| node.error("`params` must be a mapping of names to values"))
    }

    fn with_given(&self, mut params: InnerParams) -> Result<InnerParams, ConfigError> {
        for (name, node) in self.given_params()? {
            let name = Text::from(name.text());
            let tree = self.list.compiler.tree(node)?;
            params.inherited.retain(|inherited| *inherited != name);
            let constant = tree.constant();
            if constant.is_none() {
                params.varying.push((name.clone(), tree));
            }
            params.fixed.insert(name, constant.unwrap_or_default());
        }
        Ok(params)
    }

    fn inner_list(
        &self,
        compiler: Compiler,
        params: &InnerParams,
        is_transaction: bool,
    ) -> Result<StepList, ConfigError> {
        if self.list.outer_names.len() >= MAX_DEPTH {
            return Err(self.settings.error(format_args!("steps can be nested at most {MAX_DEPTH} deep")));
        }
        let varying = params.varying.iter().map(|(name, _)| name).chain(&params.inherited).cloned().collect();
        let mut list = self.list.clone();
        list.compiler = compiler.with_params(params.fixed.clone(), varying);
        list.outer_names.push(self.name.into());
        list.outer_given_names.extend(self.is_named.then(|| self.name.into()));
        list.is_in_transaction |= is_transaction;
        list.may_survive_failure = !is_transaction && self.may_survive_failure;
        Ok(list)
    }

    fn build_file(&self, root: &Node, list: &StepList) -> Result<(), ConfigError> {
        let file = FlowFile::read(root, &list.compiler)?;
        if let Some(key) = root.get("dead_letter") {
            return Err(
                key.error("a failure in here fails the message outside; move `dead_letter` to that flow")
            );
        }
        self.builder.add_pools(root, &list.compiler);
        self.build(root, list, file.threading.and_then(|threading| threading.model))
    }

    fn build(&self, owner: &Node, list: &StepList, model: Option<Model>) -> Result<(), ConfigError> {
        let mut steps = self.builder.read_steps(owner, "map: .id", list)?;
        for unwired in &mut steps {
            unwired.step.model = unwired.step.model.or(model);
        }
        let wired =
            wiring::wire(steps, Ends::Inside(self.step_name.into()), &mut self.builder.errors.borrow_mut())?;
        self.inner.replace(Some((wired.graph, wired.view)));
        Ok(())
    }
}
