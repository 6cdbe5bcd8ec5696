//! `run` as a sink: a program that adds its argument to a file.

use crate::adapter::{Adapter, Channel, Check};
use crate::message::{Message, from_lines};

pub struct Program;

impl Adapter for Program {
    const VERBS: &[&str] = &["run"];

    fn exemption(&self, check: Check) -> Option<&'static str> {
        use Check::{Backlog, ChangedSource, KilledReader, ReadText, ReadTypes, ServerRestart, SlowConsumer};
        match check {
            KilledReader | SlowConsumer | Backlog | ChangedSource | ReadText | ReadTypes => {
                Some("it is no source")
            }
            ServerRestart => Some("a program has no server"),
            _ => None,
        }
    }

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
