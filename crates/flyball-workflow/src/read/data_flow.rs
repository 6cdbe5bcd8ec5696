//! `input`, `output`, `export` and `timeout`, which a workflow and each task can have.

use flyball_json::Value;
use flyball_yaml::{ConfigError, Node, Verbatim};

use super::Reader;
use super::mapping::Mapping;
use crate::Schema;
use crate::definition::{TaskId, Transformation};

impl Reader<'_> {
    pub(super) fn data_flow(&mut self, id: TaskId, owner: Mapping<'_>) -> Result<(), ConfigError> {
        let input = self.transformation(owner, "input", "from")?;
        let output = self.transformation(owner, "output", "as")?;
        let export = self.transformation(owner, "export", "as")?;
        let timeout = owner.with("timeout", |node| {
            let timeout = self.resolved("timeouts", node)?;
            self.duration(Mapping::new(&timeout, "`timeout`", &["after"])?.need("after")?)
        })?;
        let task = &mut self.tasks[id];
        task.input = input;
        task.output = output;
        task.export = export;
        task.timeout = timeout;
        Ok(())
    }

    fn transformation(
        &mut self,
        owner: Mapping<'_>,
        key: &str,
        verb: &str,
    ) -> Result<Transformation, ConfigError> {
        let name = format!("`{key}`");
        let Some(node) = owner.get(key) else { return Ok(Transformation::default()) };
        let transformation = Mapping::new(node, &name, &[verb, "schema"])?;
        Ok(Transformation {
            template: transformation.with(verb, |node| self.transform(node))?,
            schema: transformation.with("schema", |node| self.schema(node))?,
        })
    }

    fn schema(&mut self, node: &Node) -> Result<Schema, ConfigError> {
        let schema = Mapping::new(node, "`schema`", &["format", "document", "resource"])?;
        if let Some(format) =
            schema.setting::<String>("format")?.filter(|format| format.split(':').next() != Some("json"))
        {
            return Err(node.error(format_args!("the schema format `{format}` is not supported; use `json`")));
        }
        let (key, source) = schema.one_of(&["document", "resource"])?;
        let document =
            if key == "document" { source.to_value(&Verbatim)? } else { self.local_value(source)? };
        Schema::new(&document).map_err(|reason| source.error(reason))
    }

    /// The content of a resource in YAML or JSON.
    pub(super) fn local_value(&mut self, resource: &Node) -> Result<Value, ConfigError> {
        let document =
            self.files.document(&local_name(resource)?).map_err(|invalid| resource.error(invalid))?;
        document.root().to_value(&Verbatim)
    }
}

/// The `endpoint` of a resource.
pub(super) fn endpoint_of(resource: &Node) -> Result<&Node, ConfigError> {
    Mapping::new(resource, "a resource", &["name", "endpoint"])?.need("endpoint")
}

/// The file of a resource that is not on a server.
pub(super) fn local_name(resource: &Node) -> Result<String, ConfigError> {
    let endpoint = endpoint_of(resource)?;
    let uri: String = endpoint.get("uri").unwrap_or(endpoint).read("`uri`", &Verbatim)?;
    match uri.strip_prefix("file://") {
        Some(path) => Ok(path.into()),
        None if uri.contains("://") || uri.contains("${") => Err(endpoint.error(
            "this is stored with the workflow, so it cannot be on a server; save it beside this file, and give its name",
        )),
        None => Ok(uri),
    }
}
