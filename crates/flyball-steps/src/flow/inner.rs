//! Reads the steps inside a step, from its settings or from another file.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use flyball_engine::{Graph, Preference};
use flyball_json::{Object, Text};
use flyball_yaml::{ConfigError, Document, Node, Scalar, suggest};

use super::wiring::{self, Ends};
use super::{FlowFile, params, read_steps};
use crate::context::Context;
use crate::output::resolved;
use crate::settings::Tree;

const DEEPEST: usize = 32;

/// Where in a flow a step stands.
#[derive(Clone)]
pub(crate) struct Nesting {
    /// The file that it is written in, after those that have led there.
    files: Vec<PathBuf>,
    /// Its name, after those of the steps around it.
    names: Vec<String>,
    pub is_in_transaction: bool,
    pub may_survive_failure: bool,
}

/// The `$params` of inner steps.
#[derive(Default)]
pub(crate) struct Params {
    pub fixed: Object,
    /// Those that depend on the message.
    pub varying: Vec<(Text, Tree)>,
    /// Those that depend on the message of a step further out.
    pub inherited: Vec<Text>,
}

impl Nesting {
    pub fn top(file: &Path) -> Self {
        Self {
            files: vec![file.into()],
            names: vec![String::new()],
            is_in_transaction: false,
            may_survive_failure: false,
        }
    }

    pub(super) fn name_step(&mut self, name: &str) {
        self.names.pop();
        self.names.push(name.into());
    }

    pub fn is_inside_step(&self) -> bool {
        self.names.len() > 1
    }

    /// The path of a file that the step's own refers to.
    pub fn beside(&self, file: &Path) -> PathBuf {
        self.files.last().and_then(|own| own.parent()).unwrap_or(Path::new("")).join(file)
    }

    /// No other step of the flow has the same.
    pub fn step_path(&self) -> String {
        self.names.join("/")
    }
}

impl Context {
    /// Reads the step's `steps`, with the `params` that it gives them.
    pub(crate) fn read_inner(&mut self, is_transaction: bool) -> Result<(Graph, Params), ConfigError> {
        let (fixed, inherited) = self.compiler.params();
        let params = self.with_given(Params { fixed, inherited, varying: Vec::new() })?;
        let settings = self.settings.clone();
        Ok((
            self.inside(self.document.clone(), &params, is_transaction, |context| {
                context.graph(&settings, None)
            })?,
            params,
        ))
    }

    /// Like [`Self::read_inner`], for the steps of the flow in `file`.
    pub(crate) fn read_inner_file(
        &mut self,
        file: &Path,
        is_transaction: bool,
    ) -> Result<(Graph, Params), ConfigError> {
        let path = self.nesting.beside(file);
        if self.nesting.files.iter().any(|earlier| resolved(earlier) == resolved(&path)) {
            return Err(
                self.error("file", format_args!("{} leads back to itself; remove this step", path.display()))
            );
        }
        let document = Rc::new(self.files.open(&path).map_err(|invalid| self.error("file", invalid))?);
        let place = self.settings.get("file").unwrap_or(&self.settings).clone();
        let explain = |mistake: ConfigError| place.error(document.explain(&mistake));

        let given = self.given()?;
        let is_given = |name: &str| given.iter().any(|(known, _)| known.text() == name);
        let outside = self.compiler.clone().with_params(Object::new(), Vec::new());
        let fixed = params::defaults(&document, &outside, is_given).map_err(explain)?;
        let is_known =
            |name: &str| fixed.get(&name.into()).is_some() || document.mentions(&format!("$params.{name}"));
        if let Some((name, _)) = given.iter().find(|(name, _)| !is_known(name.text())) {
            let advice = suggest(name.text(), fixed.keys().map(|key| key.as_str()));
            return Err(name.error(format_args!(
                "{} has no parameter `{}`; {advice}",
                document.name(),
                name.text()
            )));
        }
        let params = self.with_given(Params { fixed, ..Params::default() })?;
        self.inputs.push(resolved(&path));
        let known = self.mistakes.len();
        let graph = self.inside(document.clone(), &params, is_transaction, |context| {
            context.nesting.files.push(path);
            context.graph_of_file()
        });
        self.mistakes[known..].iter_mut().for_each(|mistake| *mistake = explain(mistake.clone()));
        Ok((graph.map_err(explain)?, params))
    }

    fn given(&self) -> Result<Vec<(Scalar, Node)>, ConfigError> {
        let entries = self.settings.get("params").map_or(Some(&[][..]), Node::entries);
        entries
            .map(<[_]>::to_vec)
            .ok_or_else(|| self.error("params", "`params` must be a mapping of names to values"))
    }

    fn with_given(&self, mut params: Params) -> Result<Params, ConfigError> {
        for (name, node) in self.given()? {
            let (name, tree) = (Text::from(name.text()), self.compiler.tree(&node)?);
            params.inherited.retain(|inherited| *inherited != name);
            let value = tree.constant();
            params.fixed.insert(name.clone(), value.clone().unwrap_or_default());
            params.varying.extend(value.is_none().then_some((name, tree)));
        }
        Ok(params)
    }

    /// Calls `read` one level down, and then comes back to the step.
    fn inside(
        &mut self,
        document: Rc<Document>,
        params: &Params,
        is_transaction: bool,
        read: impl FnOnce(&mut Self) -> Result<Graph, ConfigError>,
    ) -> Result<Graph, ConfigError> {
        if self.nesting.names.len() > DEEPEST {
            return Err(self.settings.error(format_args!("steps can be nested at most {DEEPEST} deep")));
        }
        let varying = params.varying.iter().map(|(name, _)| name).chain(&params.inherited).cloned().collect();
        let compiler = self.compiler.clone().with_params(params.fixed.clone(), varying);
        let may_survive_failure = !is_transaction && self.may_survive_failure();
        let outside = (
            std::mem::replace(&mut self.document, document),
            std::mem::replace(&mut self.compiler, compiler),
            std::mem::take(&mut self.policy),
            self.nesting.clone(),
            self.step.clone(),
            self.settings.clone(),
        );
        self.nesting.names.push(String::new());
        self.nesting.is_in_transaction |= is_transaction;
        self.nesting.may_survive_failure = may_survive_failure;
        let graph = read(self);
        (self.document, self.compiler, self.policy, self.nesting, self.step, self.settings) = outside;
        graph
    }

    fn graph_of_file(&mut self) -> Result<Graph, ConfigError> {
        let root = self.document.root().clone();
        let file = FlowFile::read(&root, &self.compiler)?;
        if let Some(place) = root.get("dead_letter") {
            return Err(
                place.error("a failure in here fails the message outside; move `dead_letter` to that flow")
            );
        }
        self.add_pools(&root);
        self.graph(&root, file.threading.map(Into::into))
    }

    fn graph(&mut self, owner: &Node, threading: Option<Preference>) -> Result<Graph, ConfigError> {
        let (name, model) = (self.step.clone(), threading.and_then(|threading| threading.model));
        let mut steps = read_steps(owner, "map: .id", self)?;
        steps.iter_mut().for_each(|declared| declared.step.model = declared.step.model.or(model));
        let wired = wiring::wire(steps, Ends::Inside(name), &mut self.mistakes)?;
        self.inner_sketch = wired.sketch;
        Ok(wired.graph)
    }
}
