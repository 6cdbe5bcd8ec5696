//! The programs of `run` tasks.

use std::process::Stdio;

use flyball_component::{Network, Secrets};
use flyball_connectors::exec;
pub(super) use flyball_connectors::exec::max_in_flight;
use flyball_engine::MessageError;
use flyball_json::Value;
use flyball_workflow::{Action, Call, Program, ProgramOutput};
use flyball_workflow_host::{CallClient, CallFuture, ProgramExit};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

struct ProgramClient {
    max_output_bytes: usize,
    secrets: Secrets,
    network: Network,
}

pub(super) fn client(max_output_bytes: usize, secrets: Secrets, network: &Network) -> Box<dyn CallClient> {
    Box::new(ProgramClient { max_output_bytes, secrets, network: network.clone() })
}

impl CallClient for ProgramClient {
    fn max_in_flight(&self) -> usize {
        max_in_flight()
    }

    fn call<'a>(&'a self, call: &'a Call) -> CallFuture<'a, Value> {
        match &call.action {
            Action::Program(program) => Box::pin(self.run(program, &call.id)),
            _ => unreachable!("a client gets only calls of the kind that it was made for"),
        }
    }
}

impl ProgramClient {
    async fn run(&self, program: &Program, call_id: &str) -> Result<Value, MessageError> {
        let stdin = program.stdin.as_ref().map(exec::stdin_bytes);
        let output =
            exec::run(command(program, call_id), stdin, self.max_output_bytes, &self.network, None).await?;
        // A task that asks for the exit code wants to judge it itself.
        if !matches!(program.output, ProgramOutput::Code | ProgramOutput::All) {
            output.check(&program.words[0], &self.secrets)?;
        }
        Ok(match program.output {
            ProgramOutput::Stdout => output.stdout.into(),
            ProgramOutput::Stderr => output.stderr.into(),
            ProgramOutput::Code => i64::from(output.code).into(),
            ProgramOutput::All => output.into_value(),
            ProgramOutput::None => Value::Null,
        })
    }
}

pub(super) async fn detach(program: &Program, call_id: &str) -> Result<ProgramExit, MessageError> {
    let mut command = command(program, call_id);
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|error| exec::spawn_error(command.as_std(), &error))?;
    if let Some(mut pipe) = child.stdin.take()
        && let Some(input) = &program.stdin
    {
        // A program need not read all of its input.
        let _ = pipe.write_all(&exec::stdin_bytes(input)).await;
    }
    Ok(Box::pin(async move { drop(child.wait().await) }))
}

fn command(program: &Program, call_id: &str) -> Command {
    let mut command = Command::new(&program.words[0]);
    command.args(&program.words[1..]).env("FLYBALL_CALL_ID", call_id);
    for (name, value) in program.environment.iter() {
        command.env(name.as_str(), &*value.to_text());
    }
    command
}
