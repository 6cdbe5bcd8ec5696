//! `flyball backup`.

use std::path::PathBuf;

use flyball_store::Store;

use super::error::CliError;
use super::{DEFAULT_STATE, report};

#[derive(clap::Args)]
pub struct Arguments {
    /// A new folder for the copy. To restore, give it to `--state`, or put it in the place of the state
    #[arg(value_name = "DIR")]
    target: PathBuf,
    /// The folder with the state
    #[arg(long, value_name = "DIR", default_value = DEFAULT_STATE)]
    state: PathBuf,
}

pub fn backup(Arguments { target, state }: Arguments) -> Result<(), CliError> {
    if !Store::exists(&state) {
        let advice = "run this in the server's folder, or give its `--state`";
        return Err(CliError::Invalid(format!("{}: has no state; {advice}", state.display())));
    }
    flyball_store::back_up(&state, &target)?;
    report(format_args!("the state is copied to {}", target.display()));
    Ok(())
}
