//! The stored format of a checkpoint: a header row, and each step's rows under a namespace.
//!
//! These types are the format. A change to one needs a new version, and a way to read the old ones.
//!
//! | Version | Header |
//! |---|---|
//! | 1 | Has no `version` and no `steps`. A namespace's name is all that is known of its owner |
//! | 2 | `steps` says whose each namespace is, so its name means nothing |

use std::collections::BTreeMap;
use std::path::PathBuf;

use flyball_component::state::{Publication, Rows, StateDeclaration, StateKind};
use flyball_store::{Checkpoint, Edit, Error, ErrorKind};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

const VERSION: u32 = 2;
const HEADER_NAMESPACE: &str = "";
const HEADER_KEY: &str = "run";
const MAX_DESCRIPTION_BYTES: usize = 200;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Header {
    #[serde(default)]
    pub version: u32,
    /// Counts the runs that have started afresh.
    pub run: u32,
    /// Counts all starts.
    #[serde(default)]
    pub generation: u64,
    pub seed: u64,
    /// False in headers that do not say.
    #[serde(default)]
    pub is_unbounded: bool,
    pub fingerprint: String,
    pub inputs: BTreeMap<String, String>,
    pub phase: Phase,
    pub dead_letters: u64,
    pub publications: Vec<StoredPublication>,
    /// The fingerprints of the files of inner steps. Version 1 has none.
    #[serde(default)]
    pub included_files: BTreeMap<String, String>,
    /// By namespace.
    #[serde(default)]
    pub steps: BTreeMap<String, Owner>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Phase {
    Running,
    /// It has stopped by itself, with nothing published.
    Failed,
    Publishing,
    #[default]
    Finished,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredPublication {
    from: PathBuf,
    to: PathBuf,
    after: Option<u64>,
}

/// The step that a namespace belongs to.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Owner {
    /// None in version 1.
    pub step: Option<String>,
    pub is_named: bool,
    pub verb: String,
    #[serde(with = "StoredKind")]
    pub kind: StateKind,
    pub description: String,
    /// Empty in version 1.
    pub identity: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "StateKind", rename_all = "lowercase")]
enum StoredKind {
    Position,
    Output,
    Messages,
    Keys,
    Receipts,
    Buffer,
}

impl Header {
    /// What the keys of this run start with, in state that outlasts runs.
    pub fn key_prefix(&self) -> String {
        format!("{:08}-", self.run)
    }

    pub fn owner(&self, namespace: &str) -> Owner {
        self.steps.get(namespace).cloned().unwrap_or_else(|| Owner::from_version_1(namespace))
    }

    pub fn to_edit(&self) -> Result<Edit, Error> {
        let json = serde_json::to_string(&Self { version: VERSION, ..self.clone() }).map_err(|error| {
            Error::new(ErrorKind::Other, format!("the checkpoint cannot be saved: {error}"))
        })?;
        Ok((HEADER_NAMESPACE.into(), HEADER_KEY.into(), Some(json)))
    }
}

impl Owner {
    /// What a person knows it by.
    pub fn label(&self) -> &str {
        self.step.as_deref().unwrap_or(&self.description)
    }

    /// In version 1, the settings as far as the namespace's name has them.
    pub fn version_1_settings(&self) -> Option<flyball_json::Value> {
        let (_, text) = self.description.split_once(": ").filter(|_| self.step.is_none())?;
        Some(text.parse().unwrap_or_else(|_| text.into()))
    }

    /// Version 1 had only these verbs, and named a namespace `VERB: SETTINGS #HASH`.
    fn from_version_1(namespace: &str) -> Self {
        let description = namespace.rsplit_once(" #").map_or(namespace, |(description, _)| description);
        let verb = description.split_once(':').map_or(description, |(verb, _)| verb);
        let kind = match verb {
            "dedupe" => StateKind::Keys,
            "aggregate" | "resequence" => StateKind::Messages,
            "write_file" => StateKind::Output,
            _ => StateKind::Position,
        };
        Self {
            step: None,
            is_named: false,
            verb: verb.into(),
            kind,
            description: description.into(),
            identity: Vec::new(),
        }
    }
}

/// Gives names to namespaces. Version 1 named them all so.
#[derive(Default)]
pub(super) struct NamespaceNames {
    /// For each description, how many of its names have been tried.
    tried: BTreeMap<String, u32>,
}

impl NamespaceNames {
    /// The first name with this description that has not been given and is not `is_taken`.
    pub fn next(&mut self, description: &str, is_taken: impl Fn(&str) -> bool) -> String {
        let start = &description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)];
        let twin = self.tried.entry(description.into()).or_default();
        loop {
            let name = format!("{start} #{:08x}", xxh3_64(format!("{twin} {description}").as_bytes()) as u32);
            *twin += 1;
            if !is_taken(&name) {
                return name;
            }
        }
    }
}

/// The header, and the rows of each namespace that has any.
pub(super) fn read(checkpoint: &Checkpoint) -> Result<(Header, BTreeMap<String, Rows>), Error> {
    let mut header = Header::default();
    let mut namespaces = BTreeMap::<String, Rows>::new();
    for (namespace, key, json) in checkpoint.read()? {
        if namespace == HEADER_NAMESPACE {
            header = serde_json::from_str(&json).map_err(damaged)?;
        } else {
            namespaces.entry(namespace).or_default().insert(key, json.parse().map_err(damaged)?);
        }
    }
    if header.version > VERSION {
        return Err(Error::new(
            ErrorKind::NewerFormat,
            "the checkpoint is from a newer Flyball; use that version",
        ));
    }
    Ok((header, namespaces))
}

/// The namespace and key of each row but the header.
pub(super) fn step_keys(checkpoint: &Checkpoint) -> Result<impl Iterator<Item = (String, String)>, Error> {
    Ok(checkpoint.keys()?.into_iter().filter(|(namespace, _)| namespace != HEADER_NAMESPACE))
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    let message =
        format!("the checkpoint is damaged ({reason}); give the run another `--id` to start afresh");
    Error::new(ErrorKind::Damaged, message)
}

impl From<&StateDeclaration> for Owner {
    fn from(declaration: &StateDeclaration) -> Self {
        let StateDeclaration { step, is_named, verb, kind, description, identity } = declaration.clone();
        Self { step: Some(step), is_named, verb, kind, description, identity }
    }
}

impl From<Publication> for StoredPublication {
    fn from(Publication { from, to, append_at }: Publication) -> Self {
        Self { from, to, after: append_at }
    }
}

impl From<StoredPublication> for Publication {
    fn from(StoredPublication { from, to, after }: StoredPublication) -> Self {
        Self { from, to, append_at: after }
    }
}
