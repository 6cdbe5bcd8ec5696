//! Advice as a `pools:` block.

use std::fmt;

use crate::report::WorkloadAdvice;

/// The pool that steps use unless they name another.
const DEFAULT_POOL: &str = "general";

/// `max` is set so that demand exceeds it this share of the time.
const SHARE_ABOVE_MAX: f64 = 0.01;

/// The model assumes that a task which finds the pool busy gets a new thread, so the settings that match it
/// have no queue and grow. A fixed size would make those tasks wait, and is only offered in a comment.
pub(crate) fn write(
    f: &mut fmt::Formatter<'_>,
    entries: &[WorkloadAdvice],
    zeta_index: usize,
) -> fmt::Result {
    writeln!(f, "pools:")?;
    for WorkloadAdvice { workload, advice } in entries {
        let threads = advice[zeta_index].threads;
        let is_for_default_pool = entries.len() == 1 && workload.pool_name().is_none();
        let name = yaml_key(if is_for_default_pool { DEFAULT_POOL } else { &workload.name });
        let fixed = format!("{name}: {{threads: {threads}}}");
        match workload.size_exceeded(SHARE_ABOVE_MAX).filter(|&max| max > threads) {
            Some(max) => {
                writeln!(
                    f,
                    "  {name}: {{core: {threads}, max: {max}, keep_alive: 1s, queue: {{capacity: 0}}}}"
                )?;
                writeln!(f, "  # or, to make bursts wait instead: {fixed}")?;
            }
            None => writeln!(f, "  {fixed}")?,
        }
    }
    Ok(())
}

/// Quotes a name unless every version of YAML reads it as that string.
fn yaml_key(name: &str) -> String {
    const RESERVED: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
        && !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(name));
    if is_plain { name.into() } else { serde_json::Value::from(name).to_string() }
}
