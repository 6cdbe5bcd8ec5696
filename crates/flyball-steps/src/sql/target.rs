//! Which database, and which transaction, a message's SQL goes to.

use std::sync::Arc;

use flyball_engine::{CallContext, Message, MessageError, Origin, Resource};
use flyball_sql::{Address, Error, Session};
use flyball_yaml::ConfigError;

use super::{Databases, OpenTransaction, Server, failure};
use crate::context::Context;
use crate::settings::{Pattern, Template};

/// The setting `database` or `transaction`.
pub(crate) enum DatabaseSetting {
    Fixed(Arc<Server>),
    PerMessage(Pattern, Arc<Databases>),
    OfTransaction,
}

pub(crate) struct Target {
    pub server: Arc<Server>,
    /// The innermost that is open on this database around the message.
    pub(super) transaction: Option<Arc<OpenTransaction>>,
}

impl DatabaseSetting {
    pub fn compile(written: Option<Template>, context: &Context) -> Result<Self, ConfigError> {
        let Some(Template(written)) = written else {
            let reason = "outside a `transaction`, this needs a `database`: `sqlite:PATH`, `postgres://…` or `mysql://…`";
            return context
                .nesting
                .is_in_transaction
                .then_some(Self::OfTransaction)
                .ok_or_else(|| context.settings.error(reason));
        };
        let pattern = context.compiler.pattern(&written)?;
        Ok(match pattern.fixed() {
            Some(text) => {
                Self::Fixed(context.databases.get(text.parse().map_err(|reason| written.error(reason))?))
            }
            None => Self::PerMessage(pattern, context.databases.clone()),
        })
    }

    pub fn target(&self, message: &Message, origin: &dyn Origin) -> Result<Target, MessageError> {
        let innermost = OpenTransaction::around(origin);
        let server = match self {
            Self::Fixed(server) => server.clone(),
            Self::PerMessage(pattern, databases) => databases.get(address(pattern, message, origin)?),
            Self::OfTransaction => innermost.expect("the step is inside a transaction").server.clone(),
        };
        let mut around = std::iter::successors(innermost, |transaction| transaction.outer.as_ref());
        Ok(Target { transaction: around.find(|open| Arc::ptr_eq(&open.server, &server)).cloned(), server })
    }
}

/// A value from the message can be a whole address or one word in it, but cannot lead somewhere else.
fn address(pattern: &Pattern, message: &Message, origin: &dyn Origin) -> Result<Address, MessageError> {
    let text = pattern.text_with(Some((message, origin)), |insertion, text| {
        insertion.require("database")?;
        let word = insertion.text();
        let is_word =
            !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        if !(is_word || insertion.is_constant || pattern.parts().len() == 1) {
            let reason = "a value inside a database's address can have only letters, digits, `-` and `_`";
            return Err(MessageError::new("expression", 400, reason));
        }
        text.push_str(&word);
        Ok(())
    })?;
    text.parse().map_err(|reason: String| MessageError::new("expression", 400, reason))
}

impl Target {
    /// Runs a statement: once in the transaction if there is one, and otherwise until the connection holds.
    pub async fn run<T: Send + 'static, F: Future<Output = Result<T, Error>> + Send>(
        self,
        statement: impl Fn(Session) -> F + Send + Sync + 'static,
        (message, origin, call_context): (Message, Arc<dyn Origin>, CallContext),
    ) -> Result<T, MessageError> {
        let Self { server, transaction } = self;
        let _turn = match &transaction {
            Some(open) => {
                Some(call_context.acquire(Resource::Permit(open.turn.clone()), &message, &*origin).await?)
            }
            None => None,
        };
        let network = server.network.clone();
        let run = async move {
            let result = match transaction {
                Some(open) => statement(open.session.clone()).await,
                None => server.persist(|| statement(server.database.session())).await,
            };
            result.map_err(|error| failure(&error))
        };
        network.spawn(Box::pin(run))?.await
    }
}
