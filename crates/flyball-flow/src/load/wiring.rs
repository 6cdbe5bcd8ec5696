//! Connects steps as their `input` keys say.

use std::collections::{HashMap, HashSet};

use flyball_engine::{Graph, Input, Model, Port, Step, StepId, Work};
use flyball_yaml::{ConfigError, Scalar, suggest};

use super::step::UnwiredStep;
use super::{GraphView, buffers, groups, reentry, view};
use crate::replay::{AddOwner, DeadLetters};

/// A port of the step at a position in the file.
pub(super) type Link = (usize, Port);

/// What comes before and after a list of steps.
pub(super) enum Ends {
    Flow {
        dead_letter: Option<Box<(AddOwner, Step)>>,
        /// What it reads in place of its sources.
        replay: Option<Box<DeadLetters>>,
    },
    /// The first step reads the message of the step with this name, and the last gives its result.
    Inside(String),
}

pub(super) struct Wired {
    pub graph: Graph,
    /// Each step's position in the graph of a flow, and whether it is a source. The two steps for dead letters come last.
    pub positions: Vec<(usize, bool)>,
    pub view: Vec<GraphView>,
}

/// Errors that it can go on after are added to `errors`.
pub(super) fn wire(
    mut steps: Vec<UnwiredStep>,
    mut ends: Ends,
    errors: &mut Vec<ConfigError>,
) -> Result<Wired, ConfigError> {
    let names = Names::new(&steps, matches!(ends, Ends::Inside(_)), errors);
    let known = errors.len();
    let mut links = Vec::new();
    for position in 0..steps.len() {
        links.push(names.links_of(position).unwrap_or_else(|error| {
            errors.push(error);
            Vec::new()
        }));
    }
    if errors.len() > known {
        // Without those links, a `join` could not find its `split`.
        return Err(rank(&steps, &links).err().unwrap_or_else(|| errors.remove(known)));
    }
    let ranks = rank(&steps, &links)?;
    let mut order: Vec<_> = (0..steps.len()).collect();
    order.sort_by_key(|&position| ranks[position]);
    let groups = groups::pair(&steps, &links, &order)?;
    buffers::check_places(&steps, &links, &order, &groups)?;
    let replay = if let Ends::Flow { replay, .. } = &mut ends { replay.take() } else { None };
    let staying =
        replay.map(|letters| reentry::attach(*letters, &mut steps, &mut links, &groups)).transpose()?;
    let ranks = rank(&steps, &links)?;
    let view = view::of(&steps, &links);
    let is_source = steps.iter().map(UnwiredStep::is_source);
    let positions = ranks.iter().copied().zip(is_source).collect();
    let last = steps.len() - 1;
    if let (Ends::Inside(_), false) = (&ends, steps[last].ports.is_empty()) {
        return Err(steps[last].node.error(
            "the last step gives the result, so it cannot have several ports; add one that reads them",
        ));
    }

    let mut graph = Graph::default();
    let mut ids = Vec::<StepId>::new();
    let scope_input = if let Ends::Inside(name) = &ends {
        Some(graph.add(Step::new(name, Work::ScopeInput)))
    } else {
        None
    };
    let mut ranked: Vec<_> = steps.into_iter().enumerate().collect();
    ranked.sort_by_key(|&(position, _)| ranks[position]);
    for (position, UnwiredStep { mut step, .. }) in ranked {
        step.inputs = links[position].iter().map(|&(from, port)| Input(ids[ranks[from]], port)).collect();
        step.inputs.extend(
            scope_input
                .filter(|_| links[position].is_empty())
                .map(|scope_input| Input(scope_input, Port::Output(0))),
        );
        if let Some(split) = groups.split_of(position) {
            step.work = Work::Join(ids[ranks[split]]);
        }
        ids.push(graph.add(step));
    }
    let error_links = links.iter().flatten().filter(|(_, port)| *port == Port::Error);
    let handled: HashSet<_> = error_links.map(|&(from, _)| from).collect();
    let unread =
        (0..ids.len()).filter(|position| !handled.contains(position)).map(|position| (position, Port::Error));
    let input_of = |(from, port): Link| Input(ids[ranks[from]], port);
    match ends {
        Ends::Flow { dead_letter: None, .. } => {}
        Ends::Flow { dead_letter: Some(steps), .. } => {
            let (add_owner, mut write) = *steps;
            let mut add_owner = Step::new("dead_letter", Work::Transform(Box::new(add_owner)));
            add_owner.model = Some(Model::Manual);
            add_owner.inputs = unread.chain(staying).map(input_of).collect();
            write.inputs = vec![Input(graph.add(add_owner), Port::Output(0))];
            graph.add(write);
        }
        Ends::Inside(name) => {
            let mut output = Step::new(name, Work::ScopeOutput);
            output.inputs = vec![input_of((last, Port::Output(0)))];
            graph.add(output);
        }
    }
    Ok(Wired { graph, positions, view })
}

struct Names<'a> {
    steps: &'a [UnwiredStep],
    positions: HashMap<&'a str, usize>,
    is_inside: bool,
}

impl<'a> Names<'a> {
    fn new(steps: &'a [UnwiredStep], is_inside: bool, errors: &mut Vec<ConfigError>) -> Self {
        let mut positions = HashMap::new();
        for (position, UnwiredStep { name, node, .. }) in steps.iter().enumerate() {
            let written = node.get("name").unwrap_or(node);
            let first = *positions.entry(name.as_str()).or_insert(position);
            if name.trim().is_empty() {
                errors.push(written.error("`name` is empty; give the step one, or remove the key"));
            } else if first != position {
                errors.push(
                    written.error(format_args!("step {} is also named `{name}`; rename one", first + 1)),
                );
            }
        }
        Self { steps, positions, is_inside }
    }

    fn links_of(&self, position: usize) -> Result<Vec<Link>, ConfigError> {
        let UnwiredStep { step, input, node, is_placeholder, .. } = &self.steps[position];
        match input.as_deref() {
            None if *is_placeholder => Ok(Vec::from_iter(
                position
                    .checked_sub(1)
                    .filter(|_| !matches!(step.work, Work::Source(_)))
                    .map(|above| (above, Port::Output(0))),
            )),
            _ if matches!(step.work, Work::Source(_)) && self.is_inside => {
                Err(node.error("steps inside another step get their message from it; remove this source"))
            }
            _ if matches!(step.work, Work::Source(_)) => Ok(Vec::new()),
            None if position == 0 && self.is_inside => Ok(Vec::new()),
            Some([]) => Err(node.get("input").unwrap_or(node).error("`input` is empty; name a step")),
            Some(references) => references.iter().try_fold(Vec::new(), |mut links, reference| {
                let found = self.resolve(reference)?;
                if links.contains(&found[0]) && !self.steps[found[0].0].is_placeholder {
                    return Err(
                        reference.error(format_args!("`{}` is listed twice; remove one", reference.text()))
                    );
                }
                links.extend(found);
                Ok(links)
            }),
            None if position == 0 => {
                Err(node.error("this step has nothing to read; put a source such as `read_file` above it"))
            }
            None => Ok(vec![self.only_port(position - 1).map_err(|reason| node.error(reason))?]),
        }
    }

    fn resolve(&self, reference: &Scalar) -> Result<Vec<Link>, ConfigError> {
        let text = reference.text();
        if let Some(&from) = self.positions.get(text) {
            return self.only_port(from).map(|link| vec![link]).map_err(|reason| reference.error(reason));
        }
        let mut splits = text.rmatch_indices('.').map(|(dot, _)| (&text[..dot], &text[dot + 1..]));
        let Some((from, port)) = splits.find_map(|(name, port)| Some((*self.positions.get(name)?, port)))
        else {
            let name = text.rsplit_once('.').map_or(text, |(name, _)| name);
            let advice = suggest(name, self.steps.iter().map(|unwired| unwired.name.as_str()));
            return Err(reference.error(format_args!("no step is named `{name}`; {advice}")));
        };
        let UnwiredStep { name, ports, main_port, .. } = &self.steps[from];
        let side_output = self.side_output(from);
        let named =
            [main_port.map(|port| (from, port)), side_output.and_then(|(at, port)| Some((at, port?)))]
                .into_iter()
                .flatten();
        match ports.iter().position(|known| known == port) {
            Some(index) => Ok(vec![(from, Port::Output(index))]),
            None if self.steps[from].is_placeholder => Ok(vec![(from, Port::Output(0))]),
            None if let Some((at, _)) = named.clone().find(|&(_, known)| known == port) => {
                Ok(vec![(at, Port::Output(0))])
            }
            None if port == "error" => Ok([from]
                .into_iter()
                .chain(side_output.map(|(at, _)| at))
                .map(|at| (at, Port::Error))
                .collect()),
            None => {
                let advice = suggest(
                    port,
                    ports.iter().map(String::as_str).chain(named.map(|(_, port)| port)).chain(["error"]),
                );
                let message = format!("`{name}` has no port `{port}`; {advice}");
                Err(reference.error_within(text.len() - port.len(), message))
            }
        }
    }

    /// The position and port name of a step's side output. Inside another step, nothing can read that.
    fn side_output(&self, from: usize) -> Option<(usize, Option<&'static str>)> {
        let (name, port) = self.steps[from].side_output.as_ref()?;
        Some((*self.positions.get(name.as_str())?, *port))
    }

    fn only_port(&self, from: usize) -> Result<Link, String> {
        if let Some((side_output, None)) = self.side_output(from) {
            return Ok((side_output, Port::Output(0)));
        }
        let UnwiredStep { name, ports, .. } = &self.steps[from];
        let Some(first) = ports.first() else { return Ok((from, Port::Output(0))) };
        Err(format!(
            "`{name}` has the ports `{}`; say which to read, as in `input: {name}.{first}`",
            ports.join("`, `")
        ))
    }
}

/// Gives each step a rank above those that it reads, and otherwise keeps the order of the file.
fn rank(steps: &[UnwiredStep], links: &[Vec<Link>]) -> Result<Vec<usize>, ConfigError> {
    let mut ranks = vec![None; steps.len()];
    let mut next = 0;
    for start in 0..steps.len() {
        let mut path = vec![start];
        while let Some(&position) = path.last().filter(|&&position| ranks[position].is_none()) {
            let Some(&(from, _)) = links[position].iter().find(|&&(from, _)| ranks[from].is_none()) else {
                ranks[position] = Some(next);
                next += 1;
                path.pop();
                continue;
            };
            if let Some(first) = path.iter().position(|&earlier| earlier == from) {
                let cycle: Vec<_> =
                    path[first..].iter().chain([&from]).map(|&step| steps[step].name.as_str()).collect();
                let node = &steps[from].node;
                let message = format!(
                    "`{}`; a flow cannot have a cycle, so change an `input`",
                    cycle.join("` reads `")
                );
                return Err(node.get("input").unwrap_or(node).error(message));
            }
            path.push(from);
        }
    }
    Ok(ranks.into_iter().flatten().collect())
}
