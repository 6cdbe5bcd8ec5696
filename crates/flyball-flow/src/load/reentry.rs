//! Rewires a flow so that its only input is its dead letters.

use flyball_engine::{Port, Work};
use flyball_yaml::{ConfigError, Node, suggest};

use super::groups::Groups;
use super::mocks::EmptySource;
use super::step::UnwiredStep;
use super::wiring::Link;
use crate::replay::{DeadLetterRouter, DeadLetterSource, DeadLetters, Route};

/// Adds the steps that read and sort `letters`, and gives the port of the letters that stay.
pub(super) fn attach(
    letters: DeadLetters,
    steps: &mut Vec<UnwiredStep>,
    links: &mut Vec<Vec<Link>>,
    groups: &Groups,
) -> Result<Link, ConfigError> {
    let router = steps.len() + 1;
    let node = steps[0].node.clone();
    let mut routes = Vec::new();
    let is_side_output =
        |name: &str| steps.iter().any(|other| other.side_output.as_ref().is_some_and(|(own, _)| own == name));
    let failed_steps = letters.steps();
    for (name, location) in &failed_steps {
        let position = steps.iter().position(|unwired| unwired.name == *name);
        let position = position.ok_or_else(|| unknown_step(name, location, steps, &node))?;
        let port = routes.len() + 1;
        let link = (router, Port::Output(port));
        let route = match groups.outermost_join_around(position) {
            Some(join) if failed_steps.contains_key(&steps[join].name) => Route::Covered,
            Some(_) => {
                Route::Stay("they are parts of a message whose letter, from the `join`, is not in the file")
            }
            None if is_side_output(name) => {
                Route::Stay("they are not messages; `flyball instances resume` goes on with a workflow")
            }
            None if matches!(steps[position].step.work, Work::Source(_)) => {
                let readers = links.iter_mut().filter(|links| links.contains(&(position, Port::Output(0))));
                readers.for_each(|links| links.push(link));
                Route::EnterIfCorrected(port)
            }
            None => {
                links[groups.split_of(position).unwrap_or(position)].push(link);
                Route::Enter(port)
            }
        };
        routes.push((name.clone(), route));
    }

    let is_input = Vec::from_iter(steps.iter().map(|step| step.is_source() && !is_side_output(&step.name)));
    for (unwired, _) in steps.iter_mut().zip(is_input).filter(|&(_, is_input)| is_input) {
        unwired.step.work = Work::Source(Box::new(EmptySource));
    }
    let ports = routes.len() + 1;
    let sort = Work::Transform(Box::new(DeadLetterRouter::new(routes, letters.log.clone())));
    let mut sort = UnwiredStep::new("replay/sort", "replay", sort, &node);
    sort.step.ports = ports;
    let read = Work::Source(Box::new(DeadLetterSource::new(letters)));
    steps.extend([UnwiredStep::new("replay/read", "replay", read, &node), sort]);
    links.extend([Vec::new(), vec![(router - 1, Port::Output(0))]]);
    Ok((router, Port::Output(0)))
}

fn unknown_step(name: &str, location: &str, steps: &[UnwiredStep], node: &Node) -> ConfigError {
    let advice = suggest(name, steps.iter().map(|unwired| unwired.name.as_str()));
    node.error(format_args!(
        "no step is named `{name}`, where the letter at {location} has failed; give one that `name`, or change the letter's `step`; {advice}"
    ))
}
