//! The `flyball` command.

mod advise;
mod check;
mod client;
mod graph;
mod instances;
mod jobs;
mod log;
mod monitors;
mod plan;
mod problem;
mod run;
mod serve;
mod settings;
mod signal;
mod signals;
mod submit;
mod test;
mod threading;
mod whereabouts;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use problem::Problem;

/// Messages are made on one thread and often freed on another, which this allocator is quick at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An integration runtime that sizes its own threads.
#[derive(Parser)]
#[command(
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
    /// Run a flow's test cases, with stubs and a simulated clock
    Test(test::Arguments),
    /// Print a flow or a workflow as a Mermaid diagram
    Graph(graph::Arguments),
    /// Run a server, which takes jobs and has a web console
    Serve(serve::Arguments),
    /// Start a flow or a workflow as a job on the server
    Submit(Box<submit::Arguments>),
    /// List the server's jobs, or show one
    Jobs(jobs::Arguments),
    /// End a job
    Cancel(jobs::CancelArguments),
    /// Print samples of what a step of a job sends
    Tap(jobs::TapArguments),
    /// List, show, resume and terminate the instances of workflows
    Instances(instances::Arguments),
    /// Send an event to workflows
    Signal(signal::Arguments),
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

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(arguments) => run::run(*arguments),
        Command::Replay(arguments) => run::replay(*arguments),
        Command::Check(arguments) => check::check(arguments),
        Command::Test(arguments) => test::test(arguments),
        Command::Graph(arguments) => graph::graph(arguments),
        Command::Serve(arguments) => serve::serve(arguments),
        Command::Submit(arguments) => submit::submit(*arguments),
        Command::Jobs(arguments) => jobs::jobs(arguments),
        Command::Cancel(arguments) => jobs::cancel(arguments),
        Command::Tap(arguments) => jobs::tap(arguments),
        Command::Instances(arguments) => instances::instances(arguments),
        Command::Signal(arguments) => signal::signal(arguments),
        Command::Plan(arguments) => plan::plan(arguments),
        Command::Advise(arguments) => advise::advise(arguments),
        Command::Verbs => print(&flyball_steps::reference()),
        Command::Schema => print(&flyball_steps::flow_schema()),
        Command::Completions { shell } => print(&completions(shell)),
    };
    outcome.map_or_else(Problem::announce, |()| ExitCode::SUCCESS)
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

/// Writes to standard output. It is no error if nobody reads it any more.
fn print(text: &str) -> Result<(), Problem> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Problem::Failed(format!("standard output: cannot be written: {error}")))
        }
        _ => Ok(()),
    }
}
