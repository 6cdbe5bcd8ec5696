//! Connects steps as their `input` keys say.

use std::collections::HashMap;

use flyball_engine::{Graph, Input, Port, Step, StepId, Work};
use flyball_yaml::{Mistake, Scalar, suggest};

use super::step::Declared;

/// A port of the step at a position in the file.
type Link = (usize, Port);

/// The graph, and each step's position in it. The dead letter step comes last.
pub(super) fn wire(
    steps: Vec<Declared<'_>>,
    dead_letter: Option<Work>,
) -> Result<(Graph, Vec<usize>), Mistake> {
    let names = Names::new(&steps)?;
    let links: Vec<_> =
        (0..steps.len()).map(|position| names.links_of(position)).collect::<Result<_, _>>()?;
    let ranks = rank(&steps, &links)?;

    let mut ranked: Vec<_> = steps.into_iter().zip(&links).zip(&ranks).collect();
    ranked.sort_by_key(|&(_, rank)| rank);
    let (mut graph, mut ids) = (Graph::default(), Vec::<StepId>::new());
    for ((Declared { mut step, .. }, links), _) in ranked {
        step.inputs = links.iter().map(|&(from, port)| Input(ids[ranks[from]], port)).collect();
        ids.push(graph.add(step));
    }
    if let Some(work) = dead_letter {
        let mut step = Step::new("dead_letter", work);
        let unread = (0..ids.len())
            .filter(|&position| !links.iter().flatten().any(|&link| link == (position, Port::Error)));
        step.inputs = unread.map(|position| Input(ids[ranks[position]], Port::Error)).collect();
        graph.add(step);
    }
    Ok((graph, ranks))
}

struct Names<'a> {
    steps: &'a [Declared<'a>],
    positions: HashMap<&'a str, usize>,
}

impl<'a> Names<'a> {
    fn new(steps: &'a [Declared<'a>]) -> Result<Self, Mistake> {
        let mut positions = HashMap::new();
        for (position, Declared { step, node, .. }) in steps.iter().enumerate() {
            let place = node.get("name").unwrap_or(node);
            if step.name.trim().is_empty() {
                return Err(place.mistake("`name` is empty; give the step one, or remove the key"));
            }
            if let Some(other) = positions.insert(step.name.as_str(), position) {
                return Err(place.mistake(format_args!(
                    "step {} is also named `{}`; rename one",
                    other + 1,
                    step.name
                )));
            }
        }
        Ok(Self { steps, positions })
    }

    fn links_of(&self, position: usize) -> Result<Vec<Link>, Mistake> {
        let Declared { step, input, node, .. } = &self.steps[position];
        match input.as_deref() {
            _ if matches!(step.work, Work::Source(_)) => Ok(Vec::new()),
            Some([]) => Err(node.get("input").unwrap_or(node).mistake("`input` is empty; name a step")),
            Some(references) => references.iter().try_fold(Vec::new(), |mut links, reference| {
                let link = self.resolve(reference)?;
                if links.contains(&link) {
                    return Err(
                        reference.mistake(format_args!("`{}` is listed twice; remove one", reference.text()))
                    );
                }
                links.push(link);
                Ok(links)
            }),
            None if position == 0 => {
                Err(node.mistake("this step has nothing to read; put a source such as `read_file` above it"))
            }
            None => Ok(vec![self.only_port(position - 1).map_err(|reason| node.mistake(reason))?]),
        }
    }

    fn resolve(&self, reference: &Scalar) -> Result<Link, Mistake> {
        let text = reference.text();
        if let Some(&from) = self.positions.get(text) {
            return self.only_port(from).map_err(|reason| reference.mistake(reason));
        }
        let mut splits = text.rmatch_indices('.').map(|(dot, _)| (&text[..dot], &text[dot + 1..]));
        let Some((from, port)) = splits.find_map(|(name, port)| Some((*self.positions.get(name)?, port)))
        else {
            let name = text.rsplit_once('.').map_or(text, |(name, _)| name);
            let advice = suggest(name, self.steps.iter().map(|declared| declared.step.name.as_str()));
            return Err(reference.mistake(format_args!("no step is named `{name}`; {advice}")));
        };
        let Declared { step, ports, .. } = &self.steps[from];
        match ports.iter().position(|known| known == port) {
            Some(index) => Ok((from, Port::Output(index))),
            None if port == "error" => Ok((from, Port::Error)),
            None => {
                let advice = suggest(port, ports.iter().map(String::as_str).chain(["error"]));
                let message = format!("`{}` has no port `{port}`; {advice}", step.name);
                Err(reference.mistake_within(text.len() - port.len(), message))
            }
        }
    }

    fn only_port(&self, from: usize) -> Result<Link, String> {
        let Declared { step: Step { name, .. }, ports, .. } = &self.steps[from];
        let Some(first) = ports.first() else { return Ok((from, Port::Output(0))) };
        Err(format!(
            "`{name}` has the ports `{}`; say which to read, as in `input: {name}.{first}`",
            ports.join("`, `")
        ))
    }
}

/// Gives each step a rank above those that it reads, and otherwise keeps the order of the file.
fn rank(steps: &[Declared<'_>], links: &[Vec<Link>]) -> Result<Vec<usize>, Mistake> {
    let (mut ranks, mut next) = (vec![None; steps.len()], 0);
    for start in 0..steps.len() {
        let mut trail = vec![start];
        while let Some(&position) = trail.last().filter(|&&position| ranks[position].is_none()) {
            let Some(&(from, _)) = links[position].iter().find(|&&(from, _)| ranks[from].is_none()) else {
                (ranks[position], next) = (Some(next), next + 1);
                trail.pop();
                continue;
            };
            if let Some(first) = trail.iter().position(|&earlier| earlier == from) {
                let cycle: Vec<_> = trail[first..]
                    .iter()
                    .chain([&from])
                    .map(|&step| steps[step].step.name.as_str())
                    .collect();
                let node = steps[from].node;
                let message = format!(
                    "`{}`; a flow cannot have a cycle, so change an `input`",
                    cycle.join("` reads `")
                );
                return Err(node.get("input").unwrap_or(node).mistake(message));
            }
            trail.push(from);
        }
    }
    Ok(ranks.into_iter().flatten().collect())
}
