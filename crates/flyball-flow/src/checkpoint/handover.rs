//! Gives the saved state of the last run to the steps of this one, and refuses a change that would lose messages.

use std::collections::BTreeMap;
use std::path::Path;

use flyball_component::Logger;
use flyball_component::buffer::{RunFolder, count_messages};
use flyball_component::state::{Rows, StateDeclaration, StateKind};
use flyball_store::{Edit, Error, ErrorKind};

use super::matching::{Match, match_steps};
use super::stored::{Header, NamespaceNames, Owner, Phase};

pub(super) const ADVICE: &str = "put it back as it was, or give the run another `--id` to start afresh";

/// What becomes of saved state that no step can use.
enum Fate {
    Drop,
    Keep,
}

/// Passes the state of the last run on to the steps of this one. Nothing is stored until `edits` are.
pub(super) struct StateHandover<'a> {
    pub last: &'a Header,
    pub buffers: &'a RunFolder,
    /// By namespace.
    pub saved: BTreeMap<String, Rows>,
    pub edits: Vec<Edit>,
    /// The rows of those whose files are to be removed after that.
    pub dropped_buffers: Vec<Rows>,
    /// The new header's.
    pub owners: BTreeMap<String, Owner>,
    /// Whether this run goes on where the last one was.
    pub continues: bool,
}

impl StateHandover<'_> {
    /// A run that starts afresh keeps only the keys of runs that have succeeded.
    pub fn drop_ended_rows(&mut self) {
        if self.continues {
            return;
        }
        let unfinished_prefix = (self.last.phase != Phase::Finished).then(|| self.last.key_prefix());
        for (namespace, rows) in &mut self.saved {
            let kind = self.last.owner(namespace).kind;
            self.dropped_buffers.extend((kind == StateKind::Buffer).then(|| rows.clone()));
            let outlasts_run = kind == StateKind::Keys;
            let is_ended = |key: &String| {
                !outlasts_run || unfinished_prefix.as_ref().is_some_and(|prefix| key.starts_with(prefix))
            };
            let ended = rows.extract_if(.., |key, _| is_ended(key));
            self.edits.extend(ended.map(|(key, _)| (namespace.as_str().into(), key, None)));
        }
        self.saved.retain(|_, rows| !rows.is_empty());
    }

    /// Gives the namespace of each declaration.
    pub fn assign(
        &mut self,
        declarations: &[StateDeclaration],
        may_start_afresh: bool,
        log: &Logger,
    ) -> Result<Vec<String>, Error> {
        let saved_owners =
            self.saved.keys().map(|namespace| (namespace.clone(), self.last.owner(namespace))).collect();
        let matches = match_steps(declarations, &saved_owners);
        let mut unused = saved_owners;
        let mut namespaces = Vec::new();
        for (declaration, found) in declarations.iter().zip(matches) {
            let Some(Match { namespace, conflict }) = found else {
                namespaces.push(None);
                continue;
            };
            let owner = unused.remove(&namespace).expect("a namespace is matched once");
            if let Some(cause) = conflict {
                if !self.is_expendable(&namespace) {
                    check_conflict(&declaration.step, &owner, &cause, may_start_afresh)?;
                }
                self.drop_namespace(&namespace, log);
                namespaces.push(None);
            } else {
                self.owners.insert(namespace.clone(), declaration.into());
                namespaces.push(Some(namespace));
            }
        }
        for (namespace, owner) in unused {
            if self.is_expendable(&namespace) {
                self.drop_namespace(&namespace, log);
                continue;
            }
            refuse_to_strand(self.last, self.saved.get_key_value(&namespace), self.buffers)?;
            match fate_of_unused(&owner, self.continues && !may_start_afresh, log)? {
                Fate::Drop => self.drop_namespace(&namespace, log),
                Fate::Keep => _ = self.owners.insert(namespace, owner),
            }
        }
        let mut names = NamespaceNames::default();
        let namespaces = declarations.iter().zip(namespaces);
        Ok(namespaces
            .map(|(declaration, found)| found.unwrap_or_else(|| self.add_namespace(declaration, &mut names)))
            .collect())
    }

    /// Whether no message is lost with it, and none read again from its start.
    fn is_expendable(&self, namespace: &str) -> bool {
        match self.last.owner(namespace).kind {
            StateKind::Output | StateKind::Receipts => true,
            StateKind::Buffer => count_messages(&self.saved[namespace], self.buffers) == 0,
            StateKind::Position | StateKind::Messages | StateKind::Keys => false,
        }
    }

    fn add_namespace(&mut self, declaration: &StateDeclaration, names: &mut NamespaceNames) -> String {
        let namespace = names.next(&declaration.description, |name| self.owners.contains_key(name));
        self.owners.insert(namespace.clone(), declaration.into());
        namespace
    }

    fn drop_namespace(&mut self, namespace: &str, log: &Logger) {
        let rows = self.saved.remove(namespace).unwrap_or_default();
        // The keys of an output's rows are the paths of its files.
        let kind = self.last.owner(namespace).kind;
        let is_output = kind == StateKind::Output;
        for path in rows.keys().map(Path::new).filter(|path| is_output && is_unfinished(path)) {
            log.warn(format_args!(
                "{} has records that no step will finish, since the one that wrote them has changed; rename it to keep them",
                path.display()
            ));
        }
        self.edits.extend(rows.keys().map(|key| (namespace.into(), key.clone(), None)));
        self.dropped_buffers.extend((kind == StateKind::Buffer).then_some(rows));
    }
}

fn is_unfinished(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".flyball-")) && path.exists()
}

/// Refuses a change to the step `step` that makes its state meaningless, unless nothing is lost with that state.
fn check_conflict(step: &str, owner: &Owner, cause: &str, may_start_afresh: bool) -> Result<(), Error> {
    if owner.kind == StateKind::Position && may_start_afresh {
        return Ok(());
    }
    let message = format!(
        "the saved state of the step `{step}` does not fit it any more: {cause}; put it back as it was, or drop the state with {}",
        forget_command(owner)
    );
    Err(Error::new(ErrorKind::Other, message))
}

/// `must_fit` says that the run has to go on exactly where the last one was.
fn fate_of_unused(owner: &Owner, must_fit: bool, log: &Logger) -> Result<Fate, Error> {
    match owner.kind {
        StateKind::Position if !must_fit => Ok(Fate::Drop),
        StateKind::Keys if owner.is_named => {
            log.warn(format_args!(
                "the state of `{}` is kept but not used, since no step with that name has any; {} drops it",
                owner.label(),
                forget_command(owner)
            ));
            Ok(Fate::Keep)
        }
        StateKind::Keys if !must_fit => {
            log.warn(format_args!(
                "the state of `{}` is dropped, because no step has its settings any more",
                owner.description
            ));
            Ok(Fate::Drop)
        }
        _ => {
            let what = &owner.description;
            let forget = forget_command(owner);
            let message = format!(
                "the flow has changed since the checkpoint, which has state for `{what}`; {ADVICE}. To drop only that state, use {forget}"
            );
            Err(Error::new(ErrorKind::Other, message))
        }
    }
}

/// The label is quoted for a shell, since people paste this.
fn forget_command(owner: &Owner) -> String {
    let label = owner.label();
    if label.chars().all(|letter| letter.is_alphanumeric() || "-_/.".contains(letter)) {
        return format!("`flyball state forget {label}`");
    }
    format!("`flyball state forget '{}'`", label.replace('\'', r"'\''"))
}

/// Refuses to leave behind the messages that an endless run has in `saved`, since its sources would not send them again.
pub(super) fn refuse_to_strand<'a>(
    last: &Header,
    saved: impl IntoIterator<Item = (&'a String, &'a Rows)>,
    buffers: &RunFolder,
) -> Result<(), Error> {
    for (namespace, rows) in saved.into_iter().filter(|_| last.is_unbounded) {
        let owner = last.owner(namespace);
        let count = if owner.kind == StateKind::Buffer { count_messages(rows, buffers) } else { 0 };
        if count > 0 {
            let message = format!(
                "{count} messages wait in `{}`, and the flow as it is now would lose them; put it back until they have gone on, or give them up with {}",
                owner.label(),
                forget_command(&owner)
            );
            return Err(Error::new(ErrorKind::Other, message));
        }
    }
    Ok(())
}
