//! `run` as a sink: a program that adds its argument to a file.

use crate::adapter::{Ability, Adapter, Channel, Server, Sink, Source};
use crate::message::{Message, from_lines};

pub struct Program;

impl Adapter for Program {
    const VERBS: &[&str] = &["run"];

    fn as_source(&self) -> Ability<'_, dyn Source> {
        Err("it is no source")
    }

    fn as_sink(&self) -> Ability<'_, dyn Sink> {
        Ok(self)
    }

    fn as_server(&self) -> Ability<'_, dyn Server> {
        Err("a program has no server")
    }
}

impl Sink for Program {
    fn sink(&self, channel: &Channel) -> String {
        let script = r#"case $1 in *refuse*) exit 1; esac; printf "%s\n" "$1" >> "$0""#;
        format!("run: [sh, -c, '{script}', {}, '${{ tojson }}']", channel.name())
    }

    fn refusing_sink(&self, channel: &Channel) -> String {
        self.sink(channel)
    }

    fn stored(&self, channel: &Channel) -> Vec<Message> {
        from_lines(&channel.sandbox.dir.read(&channel.name()))
    }
}
