//! `flyball token` and `flyball audit`.

use flyball_json::Value;
use serde_json::json;

use crate::cli::client::Client;
use crate::cli::error::CliError;
use crate::cli::log::text;
use crate::cli::table::table;
use crate::cli::{print, report};

#[derive(clap::Args)]
pub struct TokenArguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token and print it. It cannot be shown again
    Create {
        /// What the audit log calls its user
        name: String,
        /// A viewer reads status and figures. An operator also sees messages and acts on jobs. An admin can run any command
        #[arg(long, value_parser = ["viewer", "operator", "admin"], ignore_case = true)]
        role: String,
        /// How long it works, such as 90d [default: until it is revoked]
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        expires: Option<String>,
    },
    /// List the tokens' names and roles
    List {
        /// Print JSON, one line for each token
        #[arg(long)]
        json: bool,
    },
    /// Make a token useless at once
    Revoke {
        /// Its name
        name: String,
    },
}

#[derive(clap::Args)]
pub struct AuditArguments {
    /// Print JSON, one line for each entry
    #[arg(long)]
    json: bool,
}

fn duration(text: &str) -> Result<String, String> {
    text.parse::<flyball_component::settings::Duration>().map(|_| text.into())
}

pub fn token(TokenArguments { action }: TokenArguments) -> Result<(), CliError> {
    let client = Client::new()?;
    match action {
        Action::Create { name, role, expires } => {
            let body = json!({"name": name, "role": role.to_lowercase(), "expires": expires});
            print(&format!("{}\n", text(&client.post(&["tokens"], &[], body.to_string())?, "token")))
        }
        Action::List { json } => print(&lines(
            client.get(&["tokens"], &[])?.items(),
            json,
            &["name", "role", "created", "expires"],
        )),
        Action::Revoke { name } => {
            client.post(&["tokens", &name, "revoke"], &[], String::new())?;
            report(format_args!("`{name}` is revoked"));
            Ok(())
        }
    }
}

/// It prints a page at a time, so a long log takes no more memory than a short one.
pub fn audit(AuditArguments { json }: AuditArguments) -> Result<(), CliError> {
    let client = Client::new()?;
    let mut after = None;
    loop {
        let page = client.get(&["audit"], &[("after", after.as_deref())])?;
        let Some(last) = page.items().last() else { return Ok(()) };
        print(&lines(page.items(), json, &["time", "who", "role", "action", "status", "subject"]))?;
        after = Some(text(last, "number"));
    }
}

fn lines(rows: &[Value], json: bool, columns: &[&str]) -> String {
    if json { rows.iter().map(|row| format!("{row}\n")).collect() } else { table(rows, columns) }
}
