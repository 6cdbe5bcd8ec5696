//! One statement: what kind it is, and its placeholders.

use std::fmt::Write;

use flyball_json::Value;

use super::Dialect;
use super::tokens::{Token, tokens};

/// One statement, with the arguments of the query that it is part of.
#[derive(Clone)]
pub(crate) struct Statement {
    pub dialect: Dialect,
    pub text: String,
    pub args: Vec<Value>,
    /// The user's query, if this one only filters and sorts it.
    pub wraps: Option<Box<Statement>>,
}

impl Statement {
    pub fn new(dialect: Dialect, text: impl Into<String>, args: Vec<Value>) -> Self {
        Self { dialect, text: text.into(), args, wraps: None }
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        tokens(&self.text, self.dialect)
            .filter(|(token, _)| *token == Token::Word)
            .map(|(_, at)| &self.text[at])
    }

    /// Whether the word at `position` is one of `choices`.
    pub fn word_is(&self, position: usize, choices: &[&str]) -> bool {
        self.words().nth(position).is_some_and(|word| is_one_of(word, choices))
    }

    pub fn mentions(&self, choices: &[&str]) -> bool {
        self.words().any(|word| is_one_of(word, choices))
    }

    /// Whether it changes nothing, unless through a function that it calls.
    pub fn only_reads(&self) -> bool {
        // `replace` alone is also a function.
        let changes = || self.mentions(&["insert", "update", "delete", "into"]);
        self.word_is(0, &["select", "values"]) || (self.word_is(0, &["with"]) && !changes())
    }

    /// `Some(true)` if it opens a transaction, `Some(false)` if it ends one.
    pub fn opens_transaction(&self) -> Option<bool> {
        let starts = self.word_is(0, &["start"]) && self.word_is(1, &["transaction"]);
        if starts || (self.word_is(0, &["begin"]) && !self.word_is(1, &["not"])) {
            return Some(true);
        }
        let ends = self.word_is(0, &["commit", "end", "abort", "rollback"]) && !self.mentions(&["to"]);
        ends.then(|| self.mentions(&["chain"]) && !self.mentions(&["no"]))
    }

    /// The highest number after a `$`.
    pub fn args_wanted(&self) -> usize {
        self.placeholders().max().unwrap_or(0)
    }

    pub(super) fn placeholders(&self) -> impl Iterator<Item = usize> {
        tokens(&self.text, self.dialect).filter_map(|(token, _)| match token {
            Token::Placeholder(number) => Some(number),
            _ => None,
        })
    }

    /// The text with each placeholder replaced by what `spell` appends for its number and argument.
    pub fn rewrite<'a>(&'a self, mut spell: impl FnMut(usize, &'a Value, &mut String)) -> String {
        let mut sql = String::with_capacity(self.text.len());
        let mut copied = 0;
        for (token, at) in tokens(&self.text, self.dialect) {
            if let Token::Placeholder(number) = token {
                sql.push_str(&self.text[copied..at.start]);
                spell(number, self.args.get(number.wrapping_sub(1)).unwrap_or(&Value::Null), &mut sql);
                copied = at.end;
            }
        }
        sql + &self.text[copied..]
    }

    /// The text with placeholders that start with `sign` and are numbered without gaps, and their values.
    pub fn renumbered(&self, sign: char) -> (String, Vec<Value>) {
        let mut numbers = foldhash::HashMap::default();
        let mut args = Vec::new();
        let sql = self.rewrite(|number, arg, sql| {
            let renumbered = numbers.entry(number).or_insert_with(|| {
                args.push(arg.clone());
                args.len()
            });
            let _ = write!(sql, "{sign}{renumbered}");
        });
        (sql, args)
    }
}

pub(super) fn is_one_of(word: &str, choices: &[&str]) -> bool {
    choices.iter().any(|choice| word.eq_ignore_ascii_case(choice))
}
