use flyball_engine::Port;
use serde::{Deserialize, Serialize};

use super::step::Declared;
use super::wiring::Link;

/// What a picture of a flow shows of one step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GraphView {
    /// Its name in reports.
    pub name: String,
    /// Its verb.
    pub verb: String,
    /// The position of each step that it reads, and the port if that has a name.
    pub inputs: Vec<(usize, Option<String>)>,
    /// The steps inside it.
    pub inner: Vec<GraphView>,
}

pub(super) fn of(steps: &[Declared], links: &[Vec<Link>]) -> Vec<GraphView> {
    let named = |&(from, port): &Link| match port {
        Port::Error => (from, Some("error".into())),
        Port::Output(port) => {
            (from, steps[from].ports.get(port).cloned().or(steps[from].own_port.map(String::from)))
        }
    };
    let sketch = |(declared, links): (&Declared, &Vec<Link>)| {
        let sender = steps
            .iter()
            .position(|other| other.sequel.as_ref().is_some_and(|(name, _)| *name == declared.name));
        let inputs = links.iter().map(named).chain(sender.map(|sender| (sender, None))).collect();
        GraphView {
            name: declared.step.name.clone(),
            verb: declared.verb.into(),
            inputs,
            inner: declared.inner_sketch.clone(),
        }
    };
    steps.iter().zip(links).map(sketch).collect()
}
