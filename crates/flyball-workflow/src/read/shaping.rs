//! `input`, `output`, `export` and `timeout`, which a workflow and each task can have.

use flyball_json::Value;
use flyball_yaml::{ConfigError, Node, Verbatim};

use super::Reader;
use super::mapping::Mapping;
use crate::Schema;
use crate::definition::{Shaping, TaskId};

impl Reader<'_> {
    pub(super) fn shape(&mut self, id: TaskId, owner: Mapping<'_>) -> Result<(), ConfigError> {
        let input = self.shaping(owner, "input", "from")?;
        let (output, export) = (self.shaping(owner, "output", "as")?, self.shaping(owner, "export", "as")?);
        let timeout = owner.with("timeout", |node| {
            let timeout = self.resolved("timeouts", node)?;
            self.duration(Mapping::new(&timeout, "`timeout`", &["after"])?.need("after")?)
        })?;
        let task = &mut self.tasks[id];
        (task.input, task.output, task.export, task.timeout) = (input, output, export, timeout);
        Ok(())
    }

    fn shaping(&mut self, owner: Mapping<'_>, key: &str, verb: &str) -> Result<Shaping, ConfigError> {
        let name = format!("`{key}`");
        let Some(node) = owner.get(key) else { return Ok(Shaping::default()) };
        let shaping = Mapping::new(node, &name, &[verb, "schema"])?;
        Ok(Shaping {
            template: shaping.with(verb, |node| self.transform(node))?,
            schema: shaping.with("schema", |node| self.schema(node))?,
        })
    }

    fn schema(&mut self, node: &Node) -> Result<Schema, ConfigError> {
        let schema = Mapping::new(node, "`schema`", &["format", "document", "resource"])?;
        if let Some(format) =
            schema.setting::<String>("format")?.filter(|format| format.split(':').next() != Some("json"))
        {
            return Err(node.error(format_args!("the schema format `{format}` is not supported; use `json`")));
        }
        let (key, place) = schema.one_of(&["document", "resource"])?;
        let document = if key == "document" { place.to_value(&Verbatim)? } else { self.local_value(place)? };
        Schema::new(&document).map_err(|reason| place.error(reason))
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
