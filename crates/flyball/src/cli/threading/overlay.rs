//! Threading as the job configuration overlays of IBM Streams spell it.

use std::path::Path;

use flyball_component::Logger;
use flyball_flow::ThreadingSettings;
use flyball_yaml::{ConfigError, Document, InvalidFile, Node, Scalar, Verbatim, closest};

const KEYS: [&str; 3] = ["threadingModel", "dynamicThreadingThreadCount", "dynamicThreadingElastic"];

pub fn load(path: &Path, log: &Logger) -> Result<ThreadingSettings, InvalidFile> {
    let document = Document::open(path)?;
    let warn = |warning: ConfigError| log.named("overlay").warn(document.explain(&warning));
    read(document.root(), &warn).map_err(|error| document.explain(&error))
}

/// Applies one key of a `deploymentConfig`, or gives the warning that it does not apply here.
pub fn apply(
    key: &str,
    value: &Node,
    settings: &mut ThreadingSettings,
) -> Result<Option<String>, ConfigError> {
    let name = &format!("`{key}`");
    match KEYS.iter().position(|known| known.eq_ignore_ascii_case(key)) {
        Some(0) => settings.model = value.read(name, &Verbatim)?,
        Some(1) => settings.threads = value.read(name, &Verbatim)?,
        Some(_) => settings.elastic = value.read(name, &Verbatim)?,
        None => return Ok(Some(ignored(key, &KEYS))),
    }
    Ok(None)
}

fn read(root: &Node, warn: &dyn Fn(ConfigError)) -> Result<ThreadingSettings, ConfigError> {
    let shape =
        r#"an overlay is {"jobConfigOverlays": [{"deploymentConfig": {"threadingModel": "dynamic"}}]}"#;
    let overlays =
        only(root, "jobConfigOverlays", warn)?.and_then(Node::items).ok_or_else(|| root.error(shape))?;
    if let Some(second) = overlays.get(1) {
        warn(second.error("only the first entry of `jobConfigOverlays` counts"));
    }
    let mut settings = ThreadingSettings::default();
    let Some(first) = overlays.first() else { return Ok(settings) };
    for (key, value) in only(first, "deploymentConfig", warn)?.map_or(Ok(&[][..]), entries)? {
        apply(key.text(), value, &mut settings)?.into_iter().for_each(|warning| warn(key.error(warning)));
    }
    Ok(settings)
}

/// The value of `wanted` in a mapping whose other keys do not apply here.
fn only<'a>(
    node: &'a Node,
    wanted: &str,
    warn: &dyn Fn(ConfigError),
) -> Result<Option<&'a Node>, ConfigError> {
    let others = entries(node)?.iter().map(|(key, _)| key).filter(|key| key.text() != wanted);
    others.for_each(|key| warn(key.error(ignored(key.text(), &[wanted]))));
    Ok(node.get(wanted))
}

fn entries(node: &Node) -> Result<&[(Scalar, Node)], ConfigError> {
    node.entries().ok_or_else(|| node.error("this part of an overlay must be an object"))
}

fn ignored(key: &str, known: &[&str]) -> String {
    let guess = closest(key, known.iter().copied()).map(|meant| format!("; did you mean `{meant}`?"));
    format!("`{key}` does not apply here and is ignored{}", guess.unwrap_or_default())
}
