//! Rewires a flow so that its only input is its dead letters.

use flyball_engine::{JobError, Port, Pull, Source, SourceProjection, Step, Work};
use flyball_yaml::{ConfigError, Node, suggest};

use super::groups::Groups;
use super::step::Declared;
use super::wiring::Link;
use crate::replay::{Fate, LetterSource, Letters, Sorting};

/// Stands in for a source.
pub(crate) struct Silence;

impl Source for Silence {
    fn pull(&mut self, _demand: &SourceProjection, _now: std::time::Instant) -> Result<Pull, JobError> {
        Ok(Pull::End)
    }

    fn is_repeatable(&self) -> bool {
        true
    }
}

/// Adds the steps that read and sort `letters`, and gives the port of the letters that stay.
pub(super) fn attach(
    letters: Letters,
    steps: &mut Vec<Declared>,
    links: &mut Vec<Vec<Link>>,
    groups: &Groups,
) -> Result<Link, ConfigError> {
    let (sorting, mut fates, node) = (steps.len() + 1, Vec::new(), steps[0].node.clone());
    let is_sequel =
        |name: &str| steps.iter().any(|other| other.sequel.as_ref().is_some_and(|(own, _)| own == name));
    for (name, place) in &letters.steps {
        let position = steps.iter().position(|declared| declared.name == *name);
        let position = position.ok_or_else(|| unknown_step(name, place, steps, &node))?;
        let port = fates.len() + 1;
        let link = (sorting, Port::Output(port));
        let fate = match groups.outermost_join_around(position) {
            Some(join) if letters.steps.contains_key(&steps[join].name) => Fate::Covered,
            Some(_) => {
                Fate::Stay("they are parts of a message whose letter, from the `join`, is not in the file")
            }
            None if is_sequel(name) => {
                Fate::Stay("they are not messages; `flyball instances resume` goes on with a workflow")
            }
            None if matches!(steps[position].step.work, Work::Source(_)) => {
                let readers = links.iter_mut().filter(|links| links.contains(&(position, Port::Output(0))));
                readers.for_each(|links| links.push(link));
                Fate::EnterIfCorrected(port)
            }
            None => {
                links[groups.split_of(position).unwrap_or(position)].push(link);
                Fate::Enter(port)
            }
        };
        fates.push((name.clone(), fate));
    }

    let is_input: Vec<_> = steps
        .iter()
        .map(|step| matches!(step.step.work, Work::Source(_)) && !is_sequel(&step.name))
        .collect();
    for (declared, _) in steps.iter_mut().zip(is_input).filter(|&(_, is_input)| is_input) {
        declared.step.work = Work::Source(Box::new(Silence));
    }
    let ports = fates.len() + 1;
    let mut sort =
        Step::new("replay/sort", Work::Transform(Box::new(Sorting::new(fates, letters.log.clone()))));
    sort.ports = ports;
    let read = Step::new("replay/read", Work::Source(Box::new(LetterSource::new(letters))));
    steps.extend([read, sort].map(|step| {
        let name = step.name.clone();
        Declared::new(step, "replay", name, &node)
    }));
    links.extend([Vec::new(), vec![(sorting - 1, Port::Output(0))]]);
    Ok((sorting, Port::Output(0)))
}

fn unknown_step(name: &str, place: &str, steps: &[Declared], node: &Node) -> ConfigError {
    let advice = suggest(name, steps.iter().map(|declared| declared.name.as_str()));
    node.error(format_args!(
        "no step is named `{name}`, where the letter at {place} has failed; give one that `name`, or change the letter's `step`; {advice}"
    ))
}
