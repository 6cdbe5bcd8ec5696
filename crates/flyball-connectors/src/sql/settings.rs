//! The settings that the SQL verbs share.
//!
//! A value from a message is never pasted into a query, and cannot make an address lead somewhere else.

use std::sync::Arc;

use flyball_component::BuildContext;
use flyball_component::settings::{Pattern, Template};
use flyball_engine::{Message, MessageError, Origin};
use flyball_sql::Address;
use flyball_yaml::ConfigError;

use super::server::{Server, Servers};
use super::target::{OpenTransaction, Target};

/// The setting `database` or `transaction`.
pub(super) enum DatabaseSetting {
    Fixed(Arc<Server>),
    PerMessage(Pattern, Arc<Servers>),
    OfTransaction,
}

impl DatabaseSetting {
    pub fn compile(setting: Option<Template>, context: &BuildContext<'_>) -> Result<Self, ConfigError> {
        let Some(Template(scalar)) = setting else {
            if context.nesting.is_in_transaction {
                return Ok(Self::OfTransaction);
            }
            return Err(context.settings.error(
                "outside a `transaction`, this needs a `database`: `sqlite:PATH`, `postgres://…` or `mysql://…`",
            ));
        };
        let servers = Servers::of_flow(context);
        let pattern = context.compiler.pattern(&scalar)?;
        let Some(text) = pattern.fixed() else { return Ok(Self::PerMessage(pattern, servers)) };
        let address = text.parse::<Address>().map_err(|error| scalar.error(error))?;
        Ok(Self::Fixed(servers.get(address)))
    }

    pub fn server(&self, message: &Message, origin: &dyn Origin) -> Result<Arc<Server>, MessageError> {
        Ok(match self {
            Self::Fixed(server) => server.clone(),
            Self::PerMessage(pattern, servers) => servers.get(address(pattern, message, origin)?),
            Self::OfTransaction => {
                OpenTransaction::innermost(origin).expect("the step is inside a transaction").server.clone()
            }
        })
    }

    pub fn target(&self, message: &Message, origin: &dyn Origin) -> Result<Target, MessageError> {
        Ok(Target::new(self.server(message, origin)?, origin))
    }
}

/// A value from the message can be a whole address, or one word in it.
fn address(pattern: &Pattern, message: &Message, origin: &dyn Origin) -> Result<Address, MessageError> {
    let is_whole = pattern.parts().len() == 1;
    let text = pattern.text_with(Some((message, origin)), |insertion, text| {
        insertion.require("database")?;
        let inserted = insertion.text();
        if !(is_whole || insertion.is_constant || is_word(&inserted)) {
            let detail = "a value inside a database's address can have only letters, digits, `-` and `_`";
            return Err(MessageError::new("expression", 400, detail));
        }
        text.push_str(&inserted);
        Ok(())
    })?;
    text.parse::<Address>().map_err(|error| MessageError::new("expression", 400, error))
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|character| character.is_alphanumeric() || "-_".contains(character))
}

/// The text of a `query`.
pub(super) fn query_text(
    Template(query): &Template,
    context: &BuildContext<'_>,
) -> Result<String, ConfigError> {
    let advice = "a value from the message cannot be pasted into `query`; write `$1` there, and list the value in `args`";
    context.compiler.pattern(query)?.fixed().ok_or_else(|| query.error(advice))
}
