//! The file `environments/NAME.yaml`, whose `params` replace the defaults of all flows that have them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use flyball_yaml::{Document, InvalidFile, Node, Verbatim, closest, suggest};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Folder;

pub(super) const ENVIRONMENTS: &str = "environments";

/// The default has no parameters.
#[derive(Default)]
pub struct EnvironmentFile {
    document: Option<Document>,
    /// Each as JSON, with its `${ }` as it is written. Only the server works those out, so no secret is sent or stored.
    pub params: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Keys {
    #[serde(rename = "params")]
    _params: Option<IgnoredAny>,
}

impl EnvironmentFile {
    /// That of the folder `root` with this `name`, if one is named.
    pub fn open(root: &Path, name: Option<&str>) -> Result<Self, InvalidFile> {
        let Some(name) = name else { return Ok(Self::default()) };
        let folder = root.join(ENVIRONMENTS);
        let paths =
            Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        let is_yaml =
            |path: &&std::path::PathBuf| path.extension().is_some_and(|end| end == "yaml" || end == "yml");
        let by_name: BTreeMap<_, _> = paths
            .iter()
            .filter(is_yaml)
            .filter_map(|path| Some((path.file_stem()?.to_str()?, path)))
            .collect();
        let path = by_name.get(name).ok_or_else(|| {
            let advice = suggest(name, by_name.keys().copied());
            format!("--env: there is no {}/{name}.yaml; {advice}", folder.display())
        })?;
        let document = Document::open(path)?;
        let params = read_params(document.root()).map_err(|error| document.explain(&error))?;
        Ok(Self { document: Some(document), params })
    }

    /// A name that no flow has is an error if it looks like a slip, since the flow would run with its default.
    pub(super) fn check_used(&self, folder: &mut Folder) {
        let Some(document) = &self.document else { return };
        let known: BTreeSet<_> =
            folder.files.iter().flat_map(|file| &file.param_names).map(String::as_str).collect();
        let entries = document.root().get("params").and_then(Node::entries).unwrap_or_default();
        for (key, _) in entries.iter().filter(|(key, _)| !known.contains(key.text())) {
            let unused = format!("no flow has the parameter `{}`", key.text());
            match closest(key.text(), known.iter().copied().filter(|name| !self.params.contains_key(*name))) {
                Some(meant) => folder
                    .errors
                    .push(document.explain(&key.error(format_args!("{unused}; did you mean `{meant}`?")))),
                None => folder.warnings.push(document.explain(&key.error(unused)).to_string()),
            }
        }
    }
}

fn read_params(root: &Node) -> Result<BTreeMap<String, String>, flyball_yaml::ConfigError> {
    if root.is_null() {
        return Ok(BTreeMap::new());
    }
    let shape = "an environment is `params`, a mapping of names to values";
    root.entries().ok_or_else(|| root.error(shape))?;
    root.read::<Keys>("an environment", &Verbatim)?;
    let Some(params) = root.get("params").filter(|params| !params.is_null()) else {
        return Ok(BTreeMap::new());
    };
    let entries = params.entries().ok_or_else(|| params.error(shape))?;
    entries
        .iter()
        .map(|(name, value)| Ok((name.text().into(), value.to_value(&Verbatim)?.to_string())))
        .collect()
}
