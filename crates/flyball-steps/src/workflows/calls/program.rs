use std::process::Stdio;

use flyball_engine::MessageError;
use flyball_json::Value;
use flyball_workflow::{Program, ProgramOutput};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::http::Client;
use crate::calls::{Network, child};

fn command(program: &Program, id: &str) -> Command {
    let mut command = Command::new(&program.words[0]);
    command.args(&program.words[1..]).env("FLYBALL_CALL_ID", id);
    command
        .envs(program.environment.iter().map(|(name, value)| (name.as_str(), value.to_text().into_owned())));
    command
}

pub(super) async fn run(
    program: &Program,
    id: &str,
    client: &Client,
    network: &Network,
) -> Result<Value, MessageError> {
    let stdin = program.stdin.as_ref().map(child::input);
    let finished = child::run(command(program, id), stdin, client.most_bytes, network, None).await?;
    // A task that asks for the code wants to judge it itself.
    if !matches!(program.output, ProgramOutput::Code | ProgramOutput::All) {
        finished.check(&program.words[0], &client.secrets)?;
    }
    Ok(match program.output {
        ProgramOutput::Stdout => finished.stdout.into(),
        ProgramOutput::Stderr => finished.stderr.into(),
        ProgramOutput::Code => i64::from(finished.code).into(),
        ProgramOutput::All => finished.into_value(),
        ProgramOutput::None => Value::Null,
    })
}

pub(super) async fn detach(program: &Program, id: &str) -> Result<Child, MessageError> {
    let mut command = command(program, id);
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut started = command.spawn().map_err(|error| child::not_started(command.as_std(), &error))?;
    if let Some((mut pipe, value)) = started.stdin.take().zip(program.stdin.as_ref()) {
        // A program need not read all of its input.
        let _ = pipe.write_all(&child::input(value)).await;
    }
    Ok(started)
}
