//! Regular expressions with jq's flags, on top of `fancy_regex`.
//!
//! A pattern without look-around or back-references is matched in linear time. Any other backtracks, and
//! pays for that in steps.

mod dialect;
mod matches;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::OnceLock;
use std::time::Instant;

use fancy_regex::{CompileError, Error, ParseError, RegexOptionsBuilder, RuntimeError};
use flyball_json::{Text, Value};

use crate::error::{Outcome, Stop};
use crate::meter::Meter;
use crate::ops::NULL;
use dialect::Options;
pub(crate) use matches::Match;

/// The library does not tell how far it backtracked. So a search is tried with each of these limits in
/// turn, and is charged for those that it used up.
const BACKTRACK_LIMITS: [usize; 5] = [1 << 8, 1 << 12, 1 << 16, 1 << 20, 1 << 24];
const STEPS_PER_BACKTRACK: usize = 8;
const STEPS_PER_SEARCH: usize = 8;
const STEPS_TO_COMPILE: usize = 50_000;
const STEPS_TO_COMPILE_A_BYTE: usize = 1000;
const MAX_AUTOMATON_SIZE: usize = 1 << 20;
const LONG_TEXT: usize = 1024;
const NANOSECONDS_PER_STEP: u128 = 32;
const MAX_CACHED: usize = 256;
const NEVER_MATCHES: &str = r"[^\s\S]";

pub(crate) struct Regex {
    pattern: Text,
    flags: Text,
    pub is_global: bool,
    /// The name of each group after the whole match.
    names: Box<[Option<Text>]>,
    /// One for each backtrack limit. The second row is for texts that end in a line break: only there does
    /// `$` need look-ahead.
    engines: [[OnceLock<Box<fancy_regex::Regex>>; BACKTRACK_LIMITS.len()]; 2],
}

impl Regex {
    pub fn new(pattern: &Value, flags: &Value) -> Outcome<Self> {
        let (pattern, flags) = texts(pattern, flags)?;
        let is_global = flags.contains('g');
        let mut regex = Self { pattern, flags, is_global, names: [].into(), engines: Default::default() };
        let engine = regex.build(false, 0)?;
        regex.names = engine.capture_names().skip(1).map(|name| name.map(Text::from)).collect();
        regex.engines[0][0] = Box::new(engine).into();
        Ok(regex)
    }

    /// Like [`Self::new`], but each thread keeps the regexes that it last used.
    pub fn cached(meter: &Meter, pattern: &Value, flags: &Value) -> Outcome<Rc<Self>> {
        thread_local!(static CACHE: RefCell<HashMap<(Text, Text), Rc<Regex>>> = RefCell::default());

        let key = texts(pattern, flags)?;
        meter.scan(key.0.len())?;
        CACHE.with_borrow_mut(|cache| {
            if let Some(regex) = cache.get(&key) {
                return Ok(regex.clone());
            }
            meter.work(cost_of_compiling(&key.0))?;
            let regex = Rc::new(Self::new(pattern, flags)?);
            if cache.len() == MAX_CACHED {
                // Dropping any half, unlike dropping the oldest, still serves a long cycle of patterns in
                // part.
                let mut keep = false;
                cache.retain(|_, _| {
                    keep = !keep;
                    keep
                });
            }
            cache.insert(key, regex.clone());
            Ok(regex)
        })
    }

    fn build(&self, ends_in_break: bool, level: usize) -> Outcome<fancy_regex::Regex> {
        let mut options = RegexOptionsBuilder::new();
        options
            .oniguruma_mode(true)
            .delegate_size_limit(MAX_AUTOMATON_SIZE)
            .backtrack_limit(BACKTRACK_LIMITS[level]);
        for flag in self.flags.chars() {
            match flag {
                'g' | 's' => continue,
                'i' => options.case_insensitive(true),
                'x' => options.ignore_whitespace(true),
                'n' => options.find_not_empty(true),
                'm' | 'p' => options.dot_matches_new_line(true),
                'l' => options.leftmost_longest(true),
                _ => return Err(Stop::raise(format!("{} is not a valid modifier string", self.flags))),
            };
        }
        let build = |atomic_classes| {
            options.build(dialect::translate(&self.pattern, Options { ends_in_break, atomic_classes }))
        };
        match build(false) {
            Err(Error::CompileError(error)) => match *error {
                CompileError::PatternCanNeverMatch => options.build(NEVER_MATCHES.into()),
                _ => build(true),
            },
            built => built,
        }
        .map_err(|error| Stop::raise(format!("Regex failure: {}", describe(&error))))
    }

    /// Runs `search` with as much backtracking as it turns out to need.
    #[inline]
    fn search<T>(
        &self,
        meter: &Meter,
        text: &str,
        search: impl Fn(&fancy_regex::Regex) -> fancy_regex::Result<T>,
    ) -> Outcome<T> {
        meter.work(STEPS_PER_SEARCH)?;
        let ends_in_break = text.ends_with('\n');
        for (level, engine) in self.engines[usize::from(ends_in_break)].iter().enumerate() {
            let engine = match engine.get() {
                Some(engine) => engine,
                None => {
                    meter.work(cost_of_compiling(&self.pattern))?;
                    let built = self.build(ends_in_break, level)?;
                    engine.get_or_init(|| Box::new(built))
                }
            };
            match search(engine) {
                Ok(found) => return Ok(found),
                Err(Error::RuntimeError(RuntimeError::BacktrackLimitExceeded)) => {
                    meter.work(BACKTRACK_LIMITS[level] * STEPS_PER_BACKTRACK)?;
                }
                Err(_) => break,
            }
        }
        Err(Stop::raise("Regex failure: retry-limit-in-match over"))
    }

    pub fn is_match(&self, meter: &Meter, text: &str) -> Outcome<bool> {
        meter.work(text.len() / 4)?;
        self.search(meter, text, |engine| engine.is_match(text))
    }

    pub fn has_groups(&self) -> bool {
        !self.names.is_empty()
    }

    /// Calls `each` with the first match, or with every match if the regex is global. Finding its groups
    /// takes longer, so that is only done `with_groups`.
    pub fn for_each_match(
        &self,
        meter: &Meter,
        text: &str,
        with_groups: bool,
        mut each: impl FnMut(Match) -> Outcome,
    ) -> Outcome {
        let mut from = 0;
        while from <= text.len() {
            let started = (text.len() - from > LONG_TEXT).then(Instant::now);
            let (groups, whole): (_, Option<Range<usize>>);
            if with_groups && self.has_groups() {
                groups = self.search(meter, text, |engine| engine.captures_from_pos(text, from))?;
                whole = groups.as_ref().and_then(|groups| groups.get(0)).map(Range::from);
            } else {
                groups = None;
                whole = self.search(meter, text, |engine| engine.find_from_pos(text, from))?.map(Range::from);
            }
            let Some(whole) = whole else { return meter.work((text.len() - from) / 4) };
            // A search may have looked far past its match, and so may each of the next. Only a clock shows
            // that.
            let timed = started.map_or(0, |started| started.elapsed().as_nanos() / NANOSECONDS_PER_STEP);
            meter.work(((whole.end - from) / 4).max((timed as usize).min(text.len() - from)))?;
            let next_character = text[whole.end..].chars().next().map_or(1, char::len_utf8);
            from = whole.end + if whole.is_empty() { next_character } else { 0 };
            each(Match { text, whole, groups, names: &self.names })?;
            if !self.is_global {
                break;
            }
        }
        Ok(())
    }
}

fn cost_of_compiling(pattern: &str) -> usize {
    STEPS_TO_COMPILE + pattern.len() * STEPS_TO_COMPILE_A_BYTE
}

/// Gives the pattern and the flags. A lone argument may be a list of both.
pub(crate) fn unpack<'v>(first: &'v Value, second: Option<&'v Value>) -> Outcome<(&'v Value, &'v Value)> {
    match (first, second) {
        (_, Some(_)) | (Value::String(_), None) => Ok((first, second.unwrap_or(&NULL))),
        (Value::Array(both), None) if !both.is_empty() => Ok((&both[0], both.get(1).unwrap_or(&NULL))),
        _ => Err(Stop::raise(format!("{} not a string or array", first.type_name()))),
    }
}

fn texts(pattern: &Value, flags: &Value) -> Outcome<(Text, Text)> {
    let text = |value: &Value| match value {
        Value::String(text) => Ok(text.clone()),
        _ => Err(Stop::about(value, "is not a string")),
    };
    Ok((text(pattern)?, if let Value::Null = flags { Text::new() } else { text(flags)? }))
}

/// The common errors are described in jq's words.
fn describe(error: &Error) -> String {
    let Error::ParseError(_, error) = error else { return error.to_string() };
    match error {
        ParseError::UnclosedOpenParen => "end pattern with unmatched parenthesis".into(),
        ParseError::InvalidClass => "premature end of char-class".into(),
        ParseError::TargetNotRepeatable => "target of repeat operator is not specified".into(),
        ParseError::TrailingBackslash => "end pattern at escape".into(),
        ParseError::GeneralParseError(text) if text == "end of string not reached" => {
            "unmatched close parenthesis".into()
        }
        other => other.to_string(),
    }
}
