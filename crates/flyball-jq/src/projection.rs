//! Projection pushdown: works out which parts of its input a tree can look at.
//!
//! The analysis runs backwards: from what is wanted of a node's results to what it needs of its input
//! and of the variables. Errors count as results, so an operand that an error could quote is needed whole.

use flyball_json::{Projection, Text, Value, with_stack};

use crate::builtins::InputUse;
use crate::container::is_container;
use crate::tree::{Kind, Node, SearchOutput};

/// A projection that is deeper or wider than this costs more to combine than it could save.
const MAX_LEVELS: usize = 8;
const MAX_PARTS: usize = 500;

pub(crate) fn of(root: &Node) -> Projection {
    Analysis { variables: Vec::new(), parts: 0 }.input_of(root, &Wanted::ALL).projection
}

#[derive(Clone)]
struct Wanted {
    projection: Projection,
    /// At least the depth of `projection`.
    levels: usize,
}

impl Wanted {
    const ALL: Self = Self { projection: Projection::all(), levels: 0 };

    fn surface() -> Self {
        Self { projection: Projection::surface(), levels: 0 }
    }

    fn and(&self, other: &Self) -> Self {
        Self { projection: self.projection.union(&other.projection), levels: self.levels.max(other.levels) }
    }

    /// What is wanted of a child. One that is not wanted is still evaluated, and may fail.
    fn of_child(&self, child: Option<&Projection>) -> Self {
        child.map_or_else(Self::surface, |projection| Self {
            projection: projection.clone(),
            levels: self.levels.saturating_sub(1),
        })
    }
}

struct Analysis {
    /// What is wanted of the value of each frame, the innermost last.
    variables: Vec<Wanted>,
    parts: usize,
}

impl Analysis {
    fn input_of(&mut self, node: &Node, wanted: &Wanted) -> Wanted {
        let needed = with_stack(|| self.analyse(node, wanted));
        if node.reads_input { needed } else { Wanted::surface() }
    }

    fn analyse(&mut self, node: &Node, wanted: &Wanted) -> Wanted {
        match &node.kind {
            Kind::Constant(_) | Kind::HostVariable(_) | Kind::Empty | Kind::Break(_) | Kind::HasType(_) => {
                Wanted::surface()
            }
            Kind::Access { variable, fields } => {
                let start =
                    fields.iter().rfold(wanted.clone(), |inside, name| self.part(Some(name), &inside));
                // When only a part of a tree is analysed, a variable may be bound outside it.
                if let Some(frame) =
                    variable.and_then(|distance| self.variables.len().checked_sub(distance + 1))
                {
                    self.variables[frame] = self.variables[frame].and(&start);
                }
                start
            }
            Kind::Index { target, key, .. } => {
                let of_target = match key.as_constant() {
                    Some(Value::String(name)) => self.part(Some(name), wanted),
                    Some(Value::Number(_)) => self.part(None, wanted),
                    _ => Wanted::ALL,
                };
                self.input_of(target, &of_target).and(&self.input_of(key, &Wanted::ALL))
            }
            Kind::Iterate { target, .. } => {
                let of_target = self.part(None, wanted);
                self.input_of(target, &of_target)
            }
            Kind::Pipe(left, right) => {
                let between = self.input_of(right, wanted);
                self.input_of(left, &between)
            }
            Kind::Comma(branches) | Kind::Attempts(branches) => self.input_of_all(branches, wanted),
            Kind::Alternative(left, right) => self.input_of_all([&**left, right], wanted),
            Kind::If { condition, then, otherwise } => self
                .input_of(condition, &Wanted::surface())
                .and(&self.input_of_all([&**then, otherwise], wanted)),
            Kind::Try { body, handler } => {
                if let Some(handler) = handler {
                    self.input_of(handler, wanted);
                }
                self.input_of(body, wanted)
            }
            Kind::First(body) | Kind::Last(body) => self.input_of(body, wanted),
            Kind::Limit { count, body } | Kind::Skip { count, body } => {
                self.input_of(count, &Wanted::ALL).and(&self.input_of(body, wanted))
            }
            Kind::Label(body) => self.in_frames(1, |this| this.input_of(body, wanted)).0,
            Kind::Bind { source, body } => self.bound(std::slice::from_ref(source), body, wanted),
            Kind::Product { operands, body } => self.bound(operands, body, wanted),
            Kind::Fold(fold) => {
                let steps = std::iter::once(&fold.update).chain(&fold.extract);
                let (_, item) = self.in_frames(1, |this| this.input_of_all(steps, &Wanted::ALL));
                self.input_of(&fold.source, &item[0]).and(&self.input_of(&fold.init, &Wanted::ALL))
            }
            Kind::Collect(items) => self.input_of(items, &wanted.of_child(wanted.projection.of_items())),
            Kind::Record(entries) => entries.iter().fold(Wanted::surface(), |needed, entry| {
                needed.and(
                    &self.input_of(&entry.value, &wanted.of_child(wanted.projection.of_field(&entry.key))),
                )
            }),
            Kind::Object(entries) => {
                self.input_of_all(entries.iter().flat_map(|(key, value)| [key, value]), &Wanted::ALL)
            }
            Kind::Concat(parts) => self.input_of_all(parts, &Wanted::ALL),
            Kind::Sum { terms, .. } => self.input_of(terms, &Wanted::ALL),
            Kind::Arithmetic(_, left, right) => self.input_of_all([&**left, right], &Wanted::ALL),
            Kind::Compare(_, left, right) => {
                let is_scalar = |side: &Node| side.as_constant().is_some_and(|value| !is_container(value));
                let of_sides =
                    if is_scalar(left) || is_scalar(right) { Wanted::surface() } else { Wanted::ALL };
                self.input_of_all([&**left, right], &of_sides)
            }
            Kind::Builtin(builtin, arguments) => {
                let of_input = match builtin.input_use {
                    InputUse::None | InputUse::Surface => Wanted::surface(),
                    InputUse::Keys => self.part(None, &Wanted::surface()),
                    InputUse::All => Wanted::ALL,
                };
                of_input.and(&self.input_of_all(arguments, &Wanted::ALL))
            }
            Kind::Search(search) if !matches!(search.output, SearchOutput::Replace(_)) => {
                self.input_of_all(std::iter::once(&search.pattern).chain(&search.flags), &Wanted::ALL);
                Wanted::ALL
            }
            _ => {
                self.variables.fill(Wanted::ALL);
                Wanted::ALL
            }
        }
    }

    fn input_of_all<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>, wanted: &Wanted) -> Wanted {
        nodes.into_iter().fold(Wanted::surface(), |needed, node| needed.and(&self.input_of(node, wanted)))
    }

    /// The field `name`, or else every child.
    fn part(&mut self, name: Option<&Text>, inside: &Wanted) -> Wanted {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Wanted::ALL;
        }
        let Wanted { projection, levels } =
            if inside.levels < MAX_LEVELS { inside.clone() } else { Wanted::ALL };
        let projection = match name {
            Some(name) => Projection::field(name.clone(), projection),
            None => Projection::each(projection),
        };
        Wanted { projection, levels: levels + 1 }
    }

    fn bound(&mut self, sources: &[Node], body: &Node, wanted: &Wanted) -> Wanted {
        let (needed, variables) = self.in_frames(sources.len(), |this| this.input_of(body, wanted));
        sources
            .iter()
            .zip(&variables)
            .fold(needed, |needed, (source, wanted)| needed.and(&self.input_of(source, wanted)))
    }

    /// Also gives what `inside` wants of the new frames.
    fn in_frames(&mut self, count: usize, inside: impl FnOnce(&mut Self) -> Wanted) -> (Wanted, Vec<Wanted>) {
        let outer = self.variables.len();
        self.variables.resize(outer + count, Wanted::surface());
        (inside(self), self.variables.split_off(outer))
    }
}
