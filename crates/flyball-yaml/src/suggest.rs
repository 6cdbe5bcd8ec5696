//! "Did you mean" suggestions for unknown names.

/// The name that was probably meant, if one is close.
pub fn closest<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let allowed = (written.chars().count() / 3).max(1);
    let near = names.into_iter().filter(|name| name.len().abs_diff(written.len()) <= 8);
    let ranked = near.map(|name| (strsim::osa_distance(&written, &name.to_lowercase()), name));
    ranked
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, name)| name)
}

/// The end of a message about an unknown name: the closest one, or else all that there are.
pub fn suggest<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().collect();
    match (closest(written, names.iter().copied()), &names[..]) {
        (Some(name), _) | (None, &[name]) => format!("did you mean `{name}`?"),
        (None, []) => "there are none".into(),
        (None, _) => format!("the choices are `{}`", names.join("`, `")),
    }
}
