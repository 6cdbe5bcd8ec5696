//! A file's `$params`.

use flyball_component::settings::Compiler;
use flyball_json::{Object, Text, Value};
use flyball_yaml::{ConfigError, Document, InvalidFile, suggest};

/// The values of a flow's parameters.
pub(super) struct Params {
    pub values: Object,
    defaults: Object,
}

impl Params {
    /// The file's defaults, changed by `new_defaults` and then by each `--set`.
    pub fn read(
        document: &Document,
        compiler: &Compiler,
        new_defaults: &[(String, String)],
        sets: &[(String, String)],
    ) -> Result<Self, InvalidFile> {
        let is_set = |name: &str| sets.iter().chain(new_defaults).any(|(set, _)| set == name);
        let mut defaults = defaults(document, compiler, is_set).map_err(|error| document.explain(&error))?;
        for (name, json) in new_defaults {
            let value = Document::parse(name, json)?.root().to_value(compiler);
            let value =
                value.map_err(|error| format!("{}: the environment's `{name}`: {error}", document.name()))?;
            defaults.insert(name.as_str().into(), value);
        }
        let mut values = defaults.clone();
        for (name, text) in sets {
            let value = match defaults.get(&name.as_str().into()) {
                None | Some(Value::String(_)) => text.as_str().into(),
                Some(Value::Null) => text.parse().unwrap_or_else(|_| text.as_str().into()),
                Some(default) => text.parse().map_err(|error| {
                    format!(
                        "--set {name}: its default is of type {}, so the value must be JSON: {error}",
                        default.type_name()
                    )
                })?,
            };
            values.insert(name.as_str().into(), value);
        }
        Ok(Self { values, defaults })
    }

    /// Refuses a `--set` of a name that has no default and that no expression compiled by `compiler` has read.
    pub fn check_used(&self, document: &Document, compiler: &Compiler) -> Result<(), InvalidFile> {
        let read = compiler.params_read();
        let is_known = |name: &Text| self.defaults.get(name).is_some() || read.contains(name.as_str());
        let Some(name) = self.values.keys().find(|name| !is_known(name)) else { return Ok(()) };
        let advice = suggest(name, self.defaults.keys().map(|key| key.as_str()));
        Err(format!("--set {}: {} has no such parameter; {advice}", name.as_str(), document.name()).into())
    }
}

pub(super) fn defaults(
    document: &Document,
    compiler: &Compiler,
    is_given: impl Fn(&str) -> bool,
) -> Result<Object, ConfigError> {
    let mut defaults = Object::new();
    let Some(node) = document.root().get("params") else { return Ok(defaults) };
    let entries =
        node.entries().ok_or_else(|| node.error("`params` must be a mapping of names to defaults"))?;
    for (name, default) in entries {
        let value = match default.to_value(compiler) {
            Ok(value) => value,
            // A default such as `${ $ENV.HOME }/in.csv` need not work where it is replaced.
            Err(_) if is_given(name.text()) => "".into(),
            Err(error) => return Err(error),
        };
        defaults.insert(name.text().into(), value);
    }
    Ok(defaults)
}
