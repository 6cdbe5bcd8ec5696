//! What stands in for the server's commands, its client and the console in a build without the feature `server`.

use super::error::CliError;

/// The arguments of a command that is left out.
#[derive(clap::Args)]
pub struct Arguments {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    _ignored: Vec<String>,
}

pub fn refuse<T>() -> Result<T, CliError> {
    Err(CliError::invalid(
        "this build leaves out the server; build with the default features, or add `--features server`",
    ))
}

pub mod client {
    use flyball_json::Value;

    use super::CliError;

    pub enum Client {}

    impl Client {
        pub fn new() -> Result<Self, CliError> {
            super::refuse()
        }

        pub fn get(&self, _path: &[&str], _query: &[(&str, Option<&str>)]) -> Result<Value, CliError> {
            match *self {}
        }

        pub fn post(
            &self,
            _path: &[&str],
            _query: &[(&str, Option<&str>)],
            _json: String,
        ) -> Result<Value, CliError> {
            match *self {}
        }
    }
}

pub mod console {
    use std::sync::Arc;

    use flyball_engine::ThreadRuntime;
    use flyball_flow::ChangeLog;

    use super::CliError;
    use crate::cli::run::ShownFlow;
    use crate::setup::Setup;

    pub enum Console {}

    impl Console {
        pub fn open(_listen: &str) -> Result<Self, CliError> {
            super::refuse()
        }

        pub fn show(
            &mut self,
            _: &Setup,
            _: Arc<ThreadRuntime>,
            _: Arc<ChangeLog>,
            _: Option<ShownFlow<'_>>,
        ) -> Result<(), CliError> {
            match *self {}
        }
    }
}
