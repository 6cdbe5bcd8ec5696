//! A query, split into its statements.

use flyball_json::Value;

use super::statement::is_one_of;
use super::tokens::{Token, tokens};
use super::{Dialect, Statement};
use crate::{Error, Kind};

const USE_A_SCOPE: &str = "put the steps in a `scope` with `transaction`";

/// The statements of a query; at least one.
pub(crate) struct Script(pub Vec<Statement>);

impl Script {
    pub fn new(dialect: Dialect, query: &str, args: &[Value]) -> Result<Self, Error> {
        let statements =
            split(query, dialect).into_iter().map(|text| Statement::new(dialect, text, args.into()));
        let script = Self(statements.collect());
        if script.0.is_empty() {
            return refuse("the query is empty");
        }
        if script.0.iter().flat_map(Statement::placeholders).any(|number| number == 0) {
            return refuse("the query has $0, but arguments are numbered from $1");
        }
        Ok(script)
    }

    pub fn check_args(&self, given: usize) -> Result<(), Error> {
        let has =
            if given == 1 { "1 argument was given".into() } else { format!("{given} arguments were given") };
        match self.0.iter().map(Statement::args_wanted).max().unwrap_or(0) {
            wanted if wanted == given => Ok(()),
            0 => refuse(format!(
                "the query has no $1, but {has}; write $1, $2… without quotes where they belong"
            )),
            wanted => refuse(format!("the query's placeholders go up to ${wanted}, but {has}")),
        }
    }

    /// A pooled connection is not the caller's for long enough to leave a transaction open.
    pub fn check_for_pool(&self) -> Result<(), Error> {
        match self.0.iter().rev().find_map(Statement::opens_transaction) {
            Some(true) => refuse(format!("the query would leave a transaction open; {USE_A_SCOPE}")),
            _ => Ok(()),
        }
    }

    pub fn check_for_transaction(&self) -> Result<(), Error> {
        if self.controls_transactions() {
            return refuse("a query inside a transaction cannot begin, commit or roll back");
        }
        let commits = |statement: &Statement| {
            statement.dialect == Dialect::Mysql
                && statement
                    .word_is(0, &["create", "alter", "drop", "rename", "truncate", "grant", "revoke", "lock"])
                && !statement.word_is(1, &["temporary"])
        };
        if self.0.iter().any(commits) {
            return refuse("MySQL would commit the transaction before this statement; run it outside");
        }
        Ok(())
    }

    pub fn controls_transactions(&self) -> bool {
        self.0.iter().any(|statement| statement.opens_transaction().is_some())
    }

    /// Whether to run it in a transaction, so that a failed script can be tried again.
    pub fn wants_transaction(&self) -> bool {
        let cannot = |statement: &Statement| {
            statement.word_is(0, &["pragma", "vacuum", "attach", "detach"])
                || statement.word_is(1, &["database", "tablespace", "system"])
                || statement.mentions(&["concurrently"])
        };
        // With a commit of its own, a connection that is lost before it leaves no doubt.
        let changes_rows = |statement: &Statement| {
            statement.dialect != Dialect::Sqlite
                && statement.word_is(0, &["insert", "update", "delete", "merge", "replace", "with"])
        };
        (self.0.len() > 1 || changes_rows(&self.0[0]))
            && !self.controls_transactions()
            && !self.0.iter().any(cannot)
    }

    pub fn only_reads(&self) -> bool {
        self.0.iter().all(Statement::only_reads)
    }
}

fn refuse<T>(message: impl AsRef<str>) -> Result<T, Error> {
    Err(Error::new(Kind::Query, message))
}

/// Splits at each `;` that is not inside brackets or the body of a trigger or routine.
fn split(query: &str, dialect: Dialect) -> Vec<&str> {
    let mut statements = Vec::new();
    let mut tokens = tokens(query, dialect).peekable();
    while let Some((_, first)) = tokens.peek().cloned() {
        let creates = is_one_of(&query[first.clone()], &["create"]);
        let mut end = first.start;
        let mut brackets = 0;
        let mut blocks = 0;
        let mut has_body = false;
        while let Some((token, at)) = tokens.next() {
            let is = |choices: &[&str]| {
                is_one_of(&query[at.clone()], choices) && !query[..at.start].ends_with('.')
            };
            let mut next_is =
                |choices: &[&str]| tokens.next_if(|(_, at)| is_one_of(&query[at.clone()], choices));
            let mut last = None;
            match token {
                Token::Sign(b';') if brackets <= 0 && blocks <= 0 => break,
                Token::Sign(b'(') => brackets += 1,
                Token::Sign(b')') => brackets -= 1,
                Token::Word if brackets > 0 => {}
                Token::Word if creates && is(&["trigger", "function", "procedure", "event"]) => {
                    has_body = true
                }
                Token::Word if has_body && is(&["begin", "case"]) => blocks += 1,
                Token::Word if is(&["begin"]) && next_is(&["not"]).is_some() => {
                    has_body = true;
                    blocks = 1;
                }
                Token::Word if has_body && is(&["end"]) => {
                    last = next_is(&["if", "loop", "while", "repeat", "for"]);
                    if last.is_none() {
                        blocks -= 1;
                        last = next_is(&["case"]);
                    }
                }
                _ => {}
            }
            end = last.map_or(at.end, |(_, at)| at.end);
        }
        if end > first.start {
            statements.push(&query[first.start..end]);
        }
    }
    statements
}
