//! Advice about a name that is not known, worded as for the keys of a flow file.

/// The end of a message about an unknown name: the closest one, or else all that there are.
pub(crate) fn suggest<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().collect();
    match (closest(written, &names), &names[..]) {
        (Some(name), _) | (None, &[name]) => format!("did you mean `{name}`?"),
        (None, []) => "there are none".into(),
        (None, _) => format!("the choices are `{}`", names.join("`, `")),
    }
}

fn closest<'a>(written: &str, names: &[&'a str]) -> Option<&'a str> {
    let written = written.to_lowercase();
    let max_distance = (written.chars().count() / 3).max(1);
    let (distance, name) = names
        .iter()
        .filter(|name| name.len().abs_diff(written.len()) <= 8)
        .map(|name| (strsim::osa_distance(&written, &name.to_lowercase()), *name))
        .min_by_key(|&(distance, _)| distance)?;
    (distance <= max_distance).then_some(name)
}
