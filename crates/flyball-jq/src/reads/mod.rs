//! Which variables, fields and keys an expression reads.
//!
//! The answer comes from the syntax tree, before constants are folded. It errs on one side only: a
//! variable that is not [used whole](Reads::uses_whole) is read through its [`Reads::fields`] alone.

mod analysis;

use std::collections::{BTreeMap, BTreeSet};

use crate::syntax::{self, CompileError};

/// What `source` reads. Unlike compiling, this needs no [`Scope`](crate::Scope), and fails only on bad
/// syntax.
///
/// ```
/// let reads = flyball_jq::reads("$meta | {raw} # not $meta.id")?;
/// assert!(reads.fields("meta").eq(["raw"]));
/// assert!(!reads.uses_whole("meta"));
/// # Ok::<(), flyball_jq::CompileError>(())
/// ```
pub fn reads(source: &str) -> Result<Reads, CompileError> {
    Ok(analysis::analyze(&syntax::parse(source)?))
}

/// What one or more expressions read.
///
/// A variable is one that the expression does not bind itself. It is named without its `$`, as in
/// `"meta"`, and `"ENV"` stands for both `$ENV` and `env`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    variables: BTreeMap<String, Usage>,
    keys: BTreeSet<String>,
    strings: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Usage {
    fields: BTreeSet<String>,
    whole: bool,
}

impl Reads {
    /// The variables that are mentioned, in sorted order.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().map(String::as_str)
    }

    /// Whether the variable is mentioned at all.
    pub fn uses(&self, variable: &str) -> bool {
        self.variables.contains_key(variable)
    }

    /// The fields of the variable that are read by name, in sorted order.
    pub fn fields<'a>(&'a self, variable: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.variables.get(variable).into_iter().flat_map(|usage| &usage.fields).map(String::as_str)
    }

    /// Whether the variable is also used in any other way: passed on whole, iterated, or indexed by a
    /// computed key.
    pub fn uses_whole(&self, variable: &str) -> bool {
        self.variables.get(variable).is_some_and(|usage| usage.whole)
    }

    /// Whether this key of any value is named: as `.key`, `["key"]` or `{key}`, in a destructuring
    /// pattern, or by a literal in `has`, `getpath` or `pick`.
    pub fn names_key(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    /// Whether this is one of its string literals, which a computed key may come from.
    pub fn has_string(&self, text: &str) -> bool {
        self.strings.contains(text)
    }

    /// Adds what `other` reads.
    pub fn merge(&mut self, other: &Reads) {
        for (variable, theirs) in &other.variables {
            let ours = self.usage(variable);
            ours.fields.extend(theirs.fields.iter().cloned());
            ours.whole |= theirs.whole;
        }
        self.keys.extend(other.keys.iter().cloned());
        self.strings.extend(other.strings.iter().cloned());
    }

    fn usage(&mut self, variable: &str) -> &mut Usage {
        self.variables.entry(variable.to_owned()).or_default()
    }
}
