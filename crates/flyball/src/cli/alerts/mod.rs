//! The key `alerts` of the settings file, and its targets.

#[cfg(feature = "mail")]
mod mail;
mod webhook;

use std::collections::BTreeMap;
use std::time::Duration;

use flyball_component::settings::{self, environment};
use flyball_server::AlertTarget;
use flyball_yaml::{ConfigError, Node};
use serde::Deserialize;
use serde::de::IgnoredAny;

const DEFAULT_GROUP_TIME: Duration = Duration::from_secs(300);
/// For one attempt.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct TargetSettings {
    url: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    #[serde(rename = "mail")]
    _mail: Option<IgnoredAny>,
    group_for: Option<settings::Duration>,
}

/// `node` is a list of targets, or one.
pub fn read_targets(node: &Node) -> Result<Vec<Box<dyn AlertTarget>>, ConfigError> {
    let nodes = node.items().unwrap_or(std::slice::from_ref(node));
    let mut targets = Vec::new();
    for node in nodes.iter().filter(|node| !node.is_null()) {
        targets.extend(read_target(node)?);
    }
    Ok(targets)
}

fn read_target(node: &Node) -> Result<Vec<Box<dyn AlertTarget>>, ConfigError> {
    let TargetSettings { url, headers, group_for, .. } = node.read("an alert's target", &environment())?;
    let group_time = group_for.map_or(DEFAULT_GROUP_TIME, |time| time.0);
    match (url, node.get("mail")) {
        (Some(url), None) => {
            let webhook = webhook::Webhook::new(&url, &headers.unwrap_or_default(), group_time);
            Ok(vec![Box::new(webhook.map_err(|reason| node.error(reason))?)])
        }
        #[cfg(feature = "mail")]
        (None, Some(settings)) => mail::Mailbox::read_all(settings, group_time),
        #[cfg(not(feature = "mail"))]
        (None, Some(settings)) => Err(settings.error("this build leaves out mail; add `--features mail`")),
        _ => Err(node.error("an alert's target has either `url` or `mail: {to, from, url}`; if it comes from `$ENV`, set that variable")),
    }
}
