//! `raise` and `try`.

use flyball_yaml::{ConfigError, Node};

use super::Reader;
use super::expressions::variable;
use super::mapping::Mapping;
use super::task::TaskLocation;
use crate::definition::{Backoff, Catch, Conditions, Kind, Retry, TaskId};

const ERROR_KEYS: &[&str] = &["type", "status", "instance", "title", "detail"];
const BACKOFFS: &[&str] = &["constant", "linear", "exponential"];

impl Reader<'_> {
    pub(super) fn raise(&self, node: &Node) -> Result<Kind, ConfigError> {
        let written = self.resolved("errors", Mapping::new(node, "`raise`", &["error"])?.need("error")?)?;
        let error = Mapping::new(&written, "an error", ERROR_KEYS)?;
        error.need("type")?;
        error.need("status")?;
        Ok(Kind::Raise(self.template(&written)?))
    }

    pub(super) fn try_catch(
        &mut self,
        task: Mapping<'_>,
        location: TaskLocation<'_>,
    ) -> Result<Kind, ConfigError> {
        let body = self.list(task.need("try")?, &format!("{}/try", location.pointer))?;
        let keys = ["errors", "as", "when", "exceptWhen", "retry", "do", "then"];
        let catch =
            Mapping::new(task.node.get("catch").map_or_else(|| task.need("catch"), Ok)?, "`catch`", &keys)?;
        let name = variable(catch, "as", "error")?;
        let catch = self.binding(&[&name], |reader| {
            Ok(Catch {
                filter: catch.with("errors", filter)?.unwrap_or_default(),
                name: name.clone(),
                conditions: reader.conditions(catch)?,
                retry: catch.with("retry", |node| reader.retry(node, body))?,
                body: catch
                    .with("do", |node| reader.list(node, &format!("{}/catch/do", location.pointer)))?,
                then: catch.with("then", |node| location.then(node))?,
            })
        })?;
        Ok(Kind::Try { body, catch: catch.into() })
    }

    fn conditions(&self, owner: Mapping<'_>) -> Result<Conditions, ConfigError> {
        let condition = |key| owner.with(key, |node| self.condition(node));
        Ok(Conditions { when: condition("when")?, except_when: condition("exceptWhen")? })
    }

    fn retry(&mut self, node: &Node, body: TaskId) -> Result<Retry, ConfigError> {
        let written = self.resolved("retries", node)?;
        let retry = Mapping::new(
            &written,
            "`retry`",
            &["when", "exceptWhen", "delay", "limit", "backoff", "jitter"],
        )?;
        let limit = retry.with("limit", |node| Mapping::new(node, "`limit`", &["attempt", "duration"]))?;
        let attempt = limit.and_then(|limit| limit.get("attempt"));
        let attempt =
            attempt.map(|node| Mapping::new(node, "`attempt`", &["count", "duration"])).transpose()?;
        let duration_in = |owner: Option<Mapping<'_>>| {
            owner.and_then(|owner| owner.get("duration")).map(|node| self.duration(node)).transpose()
        };
        let max_duration = duration_in(limit)?;
        self.tasks[body].timeout = duration_in(attempt)?;
        let backoff =
            retry.with("backoff", |node| Mapping::new(node, "`backoff`", BACKOFFS)?.one_of(BACKOFFS))?;
        Ok(Retry {
            conditions: self.conditions(retry)?,
            delay: retry.with("delay", |node| self.duration(node))?,
            backoff: match backoff {
                Some(("linear", _)) => Backoff::Linear,
                Some(("exponential", _)) => Backoff::Exponential,
                _ => Backoff::Constant,
            },
            jitter: retry.with("jitter", |node| {
                let jitter = Mapping::new(node, "`jitter`", &["from", "to"])?;
                Ok([self.duration(jitter.need("from")?)?, self.duration(jitter.need("to")?)?])
            })?,
            max_retries: attempt.map(|attempt| attempt.setting("count")).transpose()?.flatten(),
            max_duration,
        })
    }
}

fn filter(errors: &Node) -> Result<Vec<(String, String)>, ConfigError> {
    let with =
        Mapping::new(Mapping::new(errors, "`errors`", &["with"])?.need("with")?, "`with`", ERROR_KEYS)?;
    let given = ERROR_KEYS.iter().filter(|key| with.get(key).is_some());
    given.map(|&key| Ok((key.into(), with.text(key)?))).collect()
}
