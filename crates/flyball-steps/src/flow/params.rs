use flyball_json::{Object, Value};
use flyball_yaml::{ConfigError, Document, InvalidFile, suggest};

use crate::settings::Compiler;

/// The value of `$params`: the file's defaults, changed by each `--set`.
pub(super) fn read(
    document: &Document,
    compiler: &Compiler,
    sets: &[(String, String)],
) -> Result<Object, InvalidFile> {
    let defaults = defaults(document, compiler, |name| sets.iter().any(|(set, _)| set == name))
        .map_err(|mistake| document.explain(&mistake))?;
    let mut params = defaults.clone();
    for (name, text) in sets {
        let refusal = |reason: String| InvalidFile::from(format!("--set {name}: {reason}"));
        let value = match defaults.get(&name.as_str().into()) {
            None if !document.mentions(&format!("$params.{name}")) => {
                let advice = suggest(name, defaults.keys().map(|key| key.as_str()));
                return Err(refusal(format!("{} has no such parameter; {advice}", document.name())));
            }
            None | Some(Value::String(_)) => text.as_str().into(),
            Some(Value::Null) => text.parse().unwrap_or_else(|_| text.as_str().into()),
            Some(default) => text.parse().map_err(|error| {
                refusal(format!(
                    "its default is of type {}, so the value must be JSON: {error}",
                    default.type_name()
                ))
            })?,
        };
        params.insert(name.as_str().into(), value);
    }
    Ok(params)
}

pub(super) fn defaults(
    document: &Document,
    compiler: &Compiler,
    is_given: impl Fn(&str) -> bool,
) -> Result<Object, ConfigError> {
    let Some(node) = document.root().get("params") else { return Ok(Object::new()) };
    let entries =
        node.entries().ok_or_else(|| node.error("`params` must be a mapping of names to defaults"))?;
    let default = |(name, node): &(flyball_yaml::Scalar, flyball_yaml::Node)| {
        // A default such as `${ $ENV.HOME }/in.csv` need not work where it is replaced.
        let is_replaced = is_given(name.text());
        let value =
            node.to_value(compiler).or_else(|mistake| if is_replaced { Ok("".into()) } else { Err(mistake) });
        Ok((name.text().to_string(), value?))
    };
    entries.iter().map(default).collect()
}
