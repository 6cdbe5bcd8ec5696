//! `run`.

use flyball_yaml::{ConfigError, Node};
use serde::Deserialize;

use super::Reader;
use super::calls::yields;
use super::data_flow::local_name;
use super::mapping::Mapping;
use crate::definition::{Command, Kind, Request};

const PROCESS_KEYS: &[&str] = &["stdin", "arguments", "environment"];

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Language {
    #[serde(alias = "javascript")]
    Js,
    Python,
}

impl Reader<'_> {
    pub(super) fn run(&mut self, task: Mapping<'_>) -> Result<Kind, ConfigError> {
        let keys = ["shell", "script", "workflow", "container", "await", "return"];
        let run = Mapping::new(task.need("run")?, "`run`", &keys)?;
        run.refuse(&["container"], "start it from a `shell` command")?;
        let is_awaited = run.setting("await")?.unwrap_or(true);
        let yields = yields(task)?;
        let (command, process) = match run.one_of(&keys[..3])? {
            ("shell", node) => {
                let shell = Mapping::new(node, "`shell`", &[&["command"], PROCESS_KEYS].concat())?;
                (Command::Shell(self.template(shell.need("command")?)?), shell)
            }
            ("script", node) => {
                let script = Mapping::new(
                    node,
                    "`script`",
                    &[&["language", "code", "source"], PROCESS_KEYS].concat(),
                )?;
                (Command::Words(self.script(script)?), script)
            }
            (_, node) => return self.child(node, is_awaited, yields),
        };
        if let Some(arguments) = process.get("arguments").filter(|node| node.entries().is_some()) {
            return Err(arguments.error("`arguments` must be a list; for named values, use `environment`"));
        }
        let request = Request::Program {
            command,
            arguments: self.optional(process, "arguments")?,
            stdin: process.with("stdin", |node| self.template(node))?,
            environment: self.optional(process, "environment")?,
            output: run.setting("return")?.unwrap_or_default(),
        };
        Ok(Kind::Call { request: request.into(), is_awaited, yields })
    }

    fn script(&mut self, script: Mapping<'_>) -> Result<Vec<String>, ConfigError> {
        let code = match script.one_of(&["code", "source"])? {
            ("code", _) => script.text("code")?,
            (_, source) => {
                self.files.text(&local_name(source)?).map_err(|invalid| source.error(invalid))?.into()
            }
        };
        let words: &[&str] = match script.need("language")?.read("`language`", &flyball_yaml::Verbatim)? {
            Language::Python => &["python3", "-c", &code],
            Language::Js => {
                let kind =
                    if code.contains("require(") { "--input-type=commonjs" } else { "--input-type=module" };
                // With a name for the script, its arguments start at `argv[2]`, as they would for a file.
                &["node", kind, "--eval", &code, "--", "script"]
            }
        };
        Ok(words.iter().map(|&word| word.into()).collect())
    }

    fn child(&mut self, node: &Node, is_awaited: bool, yields: bool) -> Result<Kind, ConfigError> {
        let child = Mapping::new(node, "`workflow`", &["namespace", "name", "version", "input"])?;
        let namespace = child.text("namespace")?;
        let name = child.text("name")?;
        let version = child.setting::<String>("version")?.filter(|version| version != "latest");
        let file = self.files.workflow(&namespace, &name, version.as_deref()).ok_or_else(|| {
            let version = version.map(|version| format!(" {version}")).unwrap_or_default();
            node.error(format_args!(
                "no file in this one's folder holds the workflow {namespace}/{name}{version}"
            ))
        })?;
        Ok(Kind::Workflow {
            file,
            input: child.with("input", |node| self.template(node))?,
            is_awaited,
            is_undo: false,
            yields,
        })
    }
}
