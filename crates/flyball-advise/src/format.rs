//! Numbers as people read them.

/// Rounds to three significant figures.
pub(crate) fn rounded(value: f64) -> String {
    let scientific = format!("{value:.2e}");
    let value = scientific.parse().unwrap_or(value);
    if value == 0.0 {
        "0".into()
    } else if (1e-6..1e9).contains(&value.abs()) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}

pub(crate) fn percent(share: f64) -> String {
    format!("{}%", rounded(100.0 * share))
}

pub(crate) fn time(seconds: f64) -> String {
    let (unit, per_second) = time_unit(seconds);
    format!("{} {unit}", rounded(seconds * per_second))
}

/// The unit that suits a time of this size, and how many of it make a second.
pub(crate) fn time_unit(seconds: f64) -> (&'static str, f64) {
    match seconds.abs() {
        ..1e-3 => ("µs", 1e6),
        1e-3..1.0 => ("ms", 1e3),
        _ => ("s", 1.0),
    }
}

pub(crate) fn threads(count: u64) -> String {
    format!("{count} thread{}", if count == 1 { "" } else { "s" })
}
