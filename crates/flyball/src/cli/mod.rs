//! The `flyball` command.

#[cfg(feature = "server")]
mod access;
mod advise;
#[cfg(feature = "server")]
mod alerts;
#[cfg(feature = "server")]
mod apply;
mod backup;
mod check;
#[cfg(feature = "server")]
mod client;
#[cfg(feature = "server")]
mod console;
#[cfg(feature = "server")]
mod discovery;
mod error;
mod folder;
mod graph;
mod instances;
#[cfg(feature = "server")]
mod jobs;
mod log;
mod monitors;
#[cfg(not(feature = "server"))]
mod no_server;
mod plan;
mod run;
#[cfg(feature = "server")]
mod serve;
mod settings;
mod signal;
mod signals;
mod state;
#[cfg(feature = "server")]
mod submit;
#[cfg(feature = "server")]
mod table;
mod test;
mod threading;
mod timeline;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use error::CliError;
#[cfg(not(feature = "server"))]
use no_server::{client, console};

/// Where a server keeps its state unless it is told otherwise.
const DEFAULT_STATE: &str = ".flyball";

/// An integration runtime that sizes its own threads.
#[derive(Parser)]
#[command(
    name = "flyball",
    version,
    after_help = "Clients find the server in FLYBALL_SERVER, and its token in FLYBALL_TOKEN.\nExit codes: 0 all done; 1 the run failed or left dead letters; 2 a wrong call or an invalid file."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a flow or a workflow
    Run(Box<run::Arguments>),
    /// Send dead letters through their flow again, from the step that failed
    Replay(Box<run::ReplayArguments>),
    /// Find all mistakes in flows and workflows, without running them
    Check(check::Arguments),
    /// Run the test cases of flows and workflows, with stubs and a simulated clock
    Test(test::Arguments),
    /// Print a flow or a workflow as a Mermaid diagram
    Graph(graph::Arguments),
    /// Run a server, which takes jobs and has a web console
    #[cfg(feature = "server")]
    Serve(serve::Arguments),
    /// Start a flow or a workflow as a job on the server
    #[cfg(feature = "server")]
    Submit(Box<submit::Arguments>),
    /// Make the server's jobs those of a folder, changing only what differs
    #[cfg(feature = "server")]
    Apply(apply::Arguments),
    /// List the server's jobs, or show one
    #[cfg(feature = "server")]
    Jobs(jobs::Arguments),
    /// End a job
    #[cfg(feature = "server")]
    Cancel(jobs::JobArguments),
    /// Start a job again from its checkpoint
    #[cfg(feature = "server")]
    Restart(jobs::JobArguments),
    /// Take a job that has ended off the list
    #[cfg(feature = "server")]
    Remove(jobs::JobArguments),
    /// Print samples of what a step of a job sends
    #[cfg(feature = "server")]
    Tap(jobs::TapArguments),
    /// Create, list and revoke the server's named tokens
    #[cfg(feature = "server")]
    Token(access::TokenArguments),
    /// Print who has done what on the server
    #[cfg(feature = "server")]
    Audit(access::AuditArguments),
    /// The server's commands, which this build leaves out
    #[cfg(not(feature = "server"))]
    #[command(aliases = ["submit", "apply", "jobs", "cancel", "restart", "remove", "tap", "token", "audit"])]
    Serve(no_server::Arguments),
    /// Show and drop what the steps of flows have saved
    State(state::Arguments),
    /// Copy the state in a folder, even while it is in use
    Backup(backup::Arguments),
    /// List, show, resume and terminate the instances of workflows
    Instances(instances::Arguments),
    /// Send an event to workflows
    Signal(signal::Arguments),
    /// Show the last run of a task graph, and what has made it long
    Timeline(timeline::Arguments),
    /// Show how a list of tasks is cut into batches, and why
    Plan(plan::Arguments),
    /// Work out the best pool size from a record of demand
    Advise(advise::Arguments),
    /// Print the reference of all verbs
    Verbs,
    /// Print the JSON Schema of flow files, for editors
    Schema,
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// The whole `flyball` command, with the verbs and formats of `registry`. It reads the arguments of the process.
pub fn main(crate::Registry(registry): crate::Registry) -> ExitCode {
    let command = Cli::parse().command;
    if let Err(reason) = flyball_component::variables::check_secret_files() {
        return CliError::Invalid(reason).announce();
    }
    let outcome = match command {
        Command::Run(arguments) => run::run(*arguments, registry),
        Command::Replay(arguments) => run::replay(*arguments, registry),
        Command::Check(arguments) => check::check(arguments, registry),
        Command::Test(arguments) => test::test(arguments, registry),
        Command::Graph(arguments) => graph::graph(arguments, registry),
        #[cfg(feature = "server")]
        Command::Serve(arguments) => serve::serve(arguments, registry),
        #[cfg(feature = "server")]
        Command::Submit(arguments) => submit::submit(*arguments, registry),
        #[cfg(feature = "server")]
        Command::Jobs(arguments) => jobs::jobs(arguments),
        #[cfg(feature = "server")]
        Command::Cancel(arguments) => jobs::cancel(arguments),
        #[cfg(feature = "server")]
        Command::Tap(arguments) => jobs::tap(arguments),
        #[cfg(feature = "server")]
        Command::Apply(arguments) => apply::apply(arguments, registry),
        #[cfg(feature = "server")]
        Command::Restart(arguments) => jobs::restart(arguments),
        #[cfg(feature = "server")]
        Command::Remove(arguments) => jobs::remove(arguments),
        #[cfg(feature = "server")]
        Command::Token(arguments) => access::token(arguments),
        #[cfg(feature = "server")]
        Command::Audit(arguments) => access::audit(arguments),
        Command::Backup(arguments) => backup::backup(arguments),
        #[cfg(not(feature = "server"))]
        Command::Serve(_) => no_server::refuse(),
        Command::State(arguments) => state::state(arguments, &registry),
        Command::Instances(arguments) => instances::instances(arguments),
        Command::Signal(arguments) => signal::signal(arguments),
        Command::Timeline(arguments) => timeline::timeline(arguments),
        Command::Plan(arguments) => plan::plan(arguments),
        Command::Advise(arguments) => advise::advise(arguments),
        Command::Verbs => print(&flyball_flow::reference(&registry)),
        Command::Schema => print(&flyball_flow::flow_schema(&registry)),
        Command::Completions { shell } => print(&completions(shell)),
    };
    outcome.map_or_else(CliError::announce, |()| ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "flyball", &mut script);
    String::from_utf8_lossy(&script).into()
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().into(), value.into()))
}

/// Writes one line to standard error. There is nowhere to report that this has failed.
fn report(line: impl ToString) {
    let _ = writeln!(std::io::stderr(), "{}", log::one_line(&line.to_string()));
}

/// Writes to standard output. It is no error if nobody reads it any more.
fn print(text: &str) -> Result<(), CliError> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(CliError::Failed(format!("standard output: cannot be written: {error}")))
        }
        _ => Ok(()),
    }
}
