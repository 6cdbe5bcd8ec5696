use std::collections::HashMap;

use flyball_engine::Port;
use serde::Serialize;

use super::guarantees::CrashFacts;
use super::step::UnwiredStep;
use super::wiring::Link;

/// What a picture of a flow shows of one step.
#[derive(Clone, Debug, Default, Serialize)]
pub struct GraphView {
    /// Its name in reports.
    pub name: String,
    /// Its verb.
    pub verb: String,
    /// The position of each step that it reads, and the port if that has a name.
    pub inputs: Vec<(usize, Option<String>)>,
    /// The steps inside it.
    pub inner: Vec<GraphView>,
    /// What the guarantees of writers follow from.
    #[serde(skip)]
    pub crash_facts: CrashFacts,
}

pub(super) fn of(steps: &[UnwiredStep], links: &[Vec<Link>]) -> Vec<GraphView> {
    let named = |&(from, port): &Link| match port {
        Port::Error => (from, Some("error".into())),
        Port::Output(port) => {
            (from, steps[from].ports.get(port).cloned().or(steps[from].main_port.map(String::from)))
        }
    };
    let mut senders = HashMap::new();
    for (position, step) in steps.iter().enumerate() {
        if let Some((name, _)) = &step.side_output {
            senders.entry(name.as_str()).or_insert(position);
        }
    }
    let view = |(unwired, links): (&UnwiredStep, &Vec<Link>)| {
        let sender = senders.get(unwired.name.as_str()).copied();
        let inputs = links.iter().map(named).chain(sender.map(|sender| (sender, None))).collect();
        GraphView {
            name: unwired.step.name.clone(),
            verb: unwired.verb.into(),
            inputs,
            inner: unwired.inner_view.clone(),
            crash_facts: unwired.crash_facts,
        }
    };
    steps.iter().zip(links).map(view).collect()
}
