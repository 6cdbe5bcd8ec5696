//! Version 1. Every name here, and the order of the fields, is in users' databases.
//!
//! Times are microseconds since 1970. A task is given by its position in the order in which `read` numbers them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Json, v3};

/// The column `definitions.files`: the text of each file, by its name.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Library<'a> {
    pub files: Cow<'a, BTreeMap<String, String>>,
}

/// The column `history.notes` is a list of pairs of a task and one of these.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Note {
    Started,
    Skipped,
    Completed,
    Faulted,
    Retried,
    Cancelled,
    Resumed,
    Undoing,
    Undone,
}

/// The column `instances.state`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Instance<'a> {
    pub id: Cow<'a, str>,
    pub seed: u64,
    pub started: i64,
    pub input: Data<'a>,
    pub context: Data<'a>,
    pub branches: BTreeMap<u64, Branch<'a>>,
    /// The run queue.
    pub line: Cow<'a, VecDeque<u64>>,
    pub serial: u64,
    /// Keys of events, each with the number up to which its events have been taken.
    pub marks: Cow<'a, VecDeque<(i64, u64)>>,
    /// The numbers of its rows in the table `parts`.
    pub parts: Cow<'a, BTreeSet<u64>>,
    pub ending: Option<Ending<'a>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo_log: Option<v3::UndoLog<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Ending<'a> {
    Ok(Data<'a>),
    Err(Data<'a>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Data<'a> {
    /// A small value.
    Is(Json<'a>),
    /// The number of the part that holds a large one.
    Part(u64),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Branch<'a> {
    /// The branch that has forked it, and its position in the fork.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<(u64, usize)>,
    pub frames: Vec<Frame<'a>>,
    pub next: Next<'a>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Frame<'a> {
    pub task: usize,
    pub key: u64,
    pub entered: u64,
    pub started: i64,
    pub raw_input: Data<'a>,
    /// The result of `input.from`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shaped_input: Option<Data<'a>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Timeout>,
    pub progress: Progress<'a>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Timeout {
    pub at: i64,
    pub length: i64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Progress<'a> {
    None,
    Do(usize),
    For { items: Data<'a>, index: usize },
    Fork(Vec<Option<Data<'a>>>),
    Try { retries: u32 },
    Caught(Data<'a>),
    Listen(Box<Listening<'a>>),
    Undoing(v3::Undoing<'a>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Listening<'a> {
    pub to: StrategyProgress<'a>,
    pub until: Option<StrategyProgress<'a>>,
    pub cursor: u64,
    pub count: usize,
    pub item: Option<Data<'a>>,
    pub events: Vec<Data<'a>>,
    pub outputs: Vec<Data<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StrategyProgress<'a> {
    pub is_met: Cow<'a, [bool]>,
    pub expected: Cow<'a, [BTreeMap<String, String>]>,
    pub learned: Cow<'a, BTreeMap<String, String>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Next<'a> {
    Enter { task: usize, key: u64, input: Data<'a> },
    Return { output: Data<'a>, then: Then },
    Finish { output: Data<'a>, then: Option<Then> },
    Fail(Data<'a>),
    Wake,
    Sleep { until: i64, serial: u64 },
    Listen { serial: u64 },
    Await { serial: u64, context: Data<'a>, answer: Option<(i64, Box<Next<'a>>)> },
    Join,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Then {
    Continue,
    Exit,
    End,
    Goto(usize),
}
