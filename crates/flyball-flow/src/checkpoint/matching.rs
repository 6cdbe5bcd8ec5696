//! Finds the saved state of each step.
//!
//! A named step's state belongs to its name. Other state is found by its step's settings, so that steps can be added,
//! moved and given a name. No namespace goes to two steps.

use std::collections::{BTreeMap, BTreeSet};

use flyball_component::state::{StateDeclaration, identity_settings};

use super::stored::{NamespaceNames, Owner};

/// The saved state that is a step's.
#[derive(Clone)]
pub(super) struct Match {
    pub namespace: String,
    /// The change to the step that makes it meaningless, if there is one.
    pub conflict: Option<String>,
}

/// Gives the match of each declaration. `saved` has the owners of the namespaces that have rows.
pub(super) fn match_steps(
    declarations: &[StateDeclaration],
    saved: &BTreeMap<String, Owner>,
) -> Vec<Option<Match>> {
    let mut names = NamespaceNames::default();
    let mut taken = BTreeSet::new();
    let mut first_names = Vec::new();
    for declaration in declarations {
        let name = names.next(&declaration.description, |name| taken.contains(name));
        taken.insert(name.clone());
        first_names.push(name);
    }

    let mut unmatched = saved.clone();
    let mut matches: Vec<Option<Match>> = vec![None; declarations.len()];
    for rule in Rule::IN_ORDER {
        for (index, declaration) in declarations.iter().enumerate() {
            if matches[index].is_some() {
                continue;
            }
            let is_first_name = |namespace: &String| *namespace == first_names[index];
            let found = unmatched
                .iter()
                .find(|(namespace, owner)| rule.applies(declaration, owner, is_first_name(namespace)));
            let Some((namespace, owner)) = found else { continue };
            let namespace = namespace.clone();
            let conflict = if rule.compares_settings() { None } else { conflict(declaration, owner) };
            unmatched.remove(&namespace);
            matches[index] = Some(Match { namespace, conflict });
        }
    }
    matches
}

/// A reason to take saved state for a step's.
#[derive(Clone, Copy)]
enum Rule {
    SameName,
    /// This keeps steps with equal settings in their order.
    SameSettingsAndPosition,
    SameSettings,
    /// It has had no name, and only settings have changed that the state does not depend on.
    SameIdentity,
    /// Version 1 has not stored names, so this may be the step's under the name that it has now.
    NameUnknown,
}

impl Rule {
    const IN_ORDER: [Self; 5] = [
        Self::SameName,
        Self::SameSettingsAndPosition,
        Self::SameSettings,
        Self::SameIdentity,
        Self::NameUnknown,
    ];

    fn applies(self, declaration: &StateDeclaration, owner: &Owner, is_first_name: bool) -> bool {
        let is_version_1 = owner.step.is_none();
        let has_same_settings = owner.description == declaration.description;
        match self {
            Self::SameName => declaration.is_named && owner.is_named && owner.label() == declaration.step,
            // Version 1 has only the start of long settings, but the hash in the name covers them all.
            Self::SameSettingsAndPosition => is_first_name && (has_same_settings || is_version_1),
            Self::SameSettings => has_same_settings,
            Self::SameIdentity => !owner.is_named && conflict(declaration, owner).is_none(),
            Self::NameUnknown => declaration.is_named && is_version_1 && owner.verb == declaration.verb,
        }
    }

    fn compares_settings(self) -> bool {
        !matches!(self, Self::SameName | Self::NameUnknown)
    }
}

fn conflict(declaration: &StateDeclaration, owner: &Owner) -> Option<String> {
    if owner.verb != declaration.verb {
        return Some(format!("its verb was `{}` and is now `{}`", owner.verb, declaration.verb));
    }
    let names = Vec::from_iter(declaration.identity.iter().map(|(name, _)| name.as_str()));
    let saved = match owner.version_1_settings() {
        Some(settings) => identity_settings(&settings, &names),
        None => owner.identity.clone(),
    };
    let shown = |value: &str| if value.is_empty() { "not set".into() } else { format!("`{value}`") };
    declaration.identity.iter().find_map(|(name, now)| {
        let before = saved.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value);
        (before != now).then(|| format!("its `{name}` was {} and is now {}", shown(before), shown(now)))
    })
}
