//! Runs a command beside a PostgreSQL of its own, whose address it gets in `FLYBALL_POSTGRES`.

use std::process::{Command, ExitCode};

use flyball_test_servers::{DatabaseServer, Engine, Profile};

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let Some(program) = arguments.next() else {
        eprintln!("usage: with-postgres COMMAND [ARGUMENT...]");
        return ExitCode::from(2);
    };
    let server = DatabaseServer::start(Engine::Postgres, Profile::Durable);
    let url = server.url(DatabaseServer::DATABASE);
    match Command::new(&program).args(arguments).env("FLYBALL_POSTGRES", url).status() {
        Ok(status) => ExitCode::from(status.code().unwrap_or(1) as u8),
        Err(error) => {
            eprintln!("{}: {error}", program.display());
            ExitCode::FAILURE
        }
    }
}
