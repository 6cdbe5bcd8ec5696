//! Assignment and `del`.
//!
//! jq lists the paths of the target and then changes each. Where the paths cannot overlap, it comes to
//! the same to walk the target and the value together, changing each part as it is reached.

use std::borrow::Cow;
use std::mem::take;

use flyball_json::{Text, Value};

use super::{Frame, Run, if_any};
use crate::container;
use crate::error::{Outcome, Stop};
use crate::meter::weight_of;
use crate::ops::{self, Edit, Editor, NULL};
use crate::tree::{Assign, AssignOp, Kind, Node};

impl Run<'_> {
    #[inline(never)]
    pub(super) fn assign(&self, assign: &Assign, input: Cow<Value>, frame: &Frame) -> Outcome<Value> {
        let source = match assign.change {
            AssignOp::Update | AssignOp::Delete => Cow::Borrowed(&NULL),
            _ => self.peek_keeping_input(&assign.source, &input, frame)?,
        };
        self.assign_value(assign, &source, input.into_owned(), frame)
    }

    /// Carries out the assignment for one result of its right side.
    pub(super) fn assign_value(
        &self,
        assign: &Assign,
        source: &Value,
        mut root: Value,
        frame: &Frame,
    ) -> Outcome<Value> {
        let editor: Editor = &mut |part| {
            match assign.change {
                AssignOp::Delete => return Ok(Edit::Delete),
                AssignOp::Default if part.is_truthy() => {}
                AssignOp::Set | AssignOp::Default => *part = source.clone(),
                AssignOp::Combine(operator) => {
                    if let Some(fallback) = &assign.fallback
                        && !part.is_truthy()
                    {
                        *part = fallback.clone();
                    }
                    operator.apply_in_place(&self.meter, part, source)?;
                }
                AssignOp::Update => {
                    // A part that is to be deleted must stay for now if another path may lead to it.
                    let old = if assign.direct { Cow::Owned(take(part)) } else { Cow::Borrowed(&*part) };
                    let Some(new) = if_any(self.first(&assign.source, old, frame))? else {
                        return Ok(Edit::Delete);
                    };
                    *part = new;
                }
            }
            Ok(Edit::Changed)
        };
        if !assign.direct {
            self.edit_by_paths(assign, &mut root, frame, editor)?;
        } else if self.edit(&assign.target, &mut root, frame, editor)? == Edit::Delete {
            return Ok(Value::Null);
        }
        Ok(root)
    }

    #[inline(never)]
    fn edit_by_paths(&self, assign: &Assign, root: &mut Value, frame: &Frame, editor: Editor) -> Outcome {
        // Listing all paths first leaves `root` with one owner. An error among them waits for its turn.
        let mut paths = Vec::new();
        let mut reservation = self.meter.reserve();
        let listed = self.paths(&assign.target, root, frame, &mut |path| {
            paths.push(path);
            reservation.end_round(|limit| weight_of(&paths, limit))
        });
        drop(reservation);
        if listed.as_ref().is_err_and(|stop| !stop.is_raised()) {
            return listed;
        }
        if assign.change == AssignOp::Delete {
            listed?;
            return ops::delete_paths(&self.meter, root, &paths);
        }
        let mut to_delete = Vec::new();
        let mut reservation = self.meter.reserve();
        for path in &paths {
            ops::edit_path(&self.meter, root, ops::as_path(path)?, &mut |part| match editor(part)? {
                Edit::Delete => {
                    to_delete.push(path.clone());
                    Ok(Edit::Untouched)
                }
                edit => Ok(edit),
            })?;
            reservation.restart(|limit| root.weight(limit))?;
        }
        listed?;
        ops::delete_paths(&self.meter, root, &to_delete)
    }

    /// Lets `editor` change each part of `value` that the direct `target` selects.
    fn edit(&self, target: &Node, value: &mut Value, frame: &Frame, editor: Editor) -> Outcome<Edit> {
        if !self.meter.can_step() {
            return self.meter.recover(move || self.edit(target, value, frame, editor));
        }
        let meter = &self.meter;
        let operand = |node, value: &Value| if_any(self.peek(node, value, frame).map(Cow::into_owned));
        match &target.kind {
            Kind::Access { fields, .. } => self.edit_fields(fields, value, editor),
            Kind::Pipe(left, right) => {
                self.edit(left, value, frame, &mut |part| self.edit(right, part, frame, editor))
            }
            Kind::Comma(branches) => branches.iter().try_fold(Edit::Untouched, |edit, branch| {
                Ok(edit.and(self.edit(branch, value, frame, editor)?))
            }),
            Kind::Iterate { target, optional } => {
                self.edit(target, value, frame, &mut |parent| self.edit_children(parent, *optional, editor))
            }
            Kind::Index { target, key, optional } => {
                let Some(key) = operand(key, value)? else { return Ok(Edit::Untouched) };
                self.edit(target, value, frame, &mut |parent| {
                    if *optional && ops::index(meter, parent, &key).is_err_and(|stop| stop.is_raised()) {
                        return Ok(Edit::Untouched);
                    }
                    ops::edit_child(meter, parent, &key, editor)
                })
            }
            Kind::GetPath(path) => {
                let Some(path) = operand(path, value)? else { return Ok(Edit::Untouched) };
                ops::edit_path(meter, value, ops::as_path(&path)?, editor)
            }
            Kind::If { condition, then, otherwise } => match if_any(self.test(condition, value, frame))? {
                Some(holds) => self.edit(if holds { then } else { otherwise }, value, frame, editor),
                None => Ok(Edit::Untouched),
            },
            Kind::Empty => Ok(Edit::Untouched),
            _ => unreachable!("the compiler found the target to be direct"),
        }
    }

    fn edit_fields(&self, fields: &[Text], value: &mut Value, editor: Editor) -> Outcome<Edit> {
        match fields {
            [] => editor(value),
            [name] => ops::edit_field(&self.meter, value, name, editor),
            [name, rest @ ..] => self.meter.step(|| {
                ops::edit_field(&self.meter, value, name, &mut |child| self.edit_fields(rest, child, editor))
            }),
        }
    }

    fn edit_children(&self, parent: &mut Value, optional: bool, editor: Editor) -> Outcome<Edit> {
        if !container::is_container(parent) {
            return if optional { Ok(Edit::Untouched) } else { Err(Stop::cannot_iterate(parent)) };
        }
        self.meter.unshare(parent)?;
        self.meter.work(container::child_count(parent))?;
        let mut overall = Edit::Untouched;
        let mut to_delete = Vec::new();
        let mut reservation = self.meter.reserve();
        for position in 0..container::child_count(parent) {
            let edit = editor(container::child_mut(parent, position))?;
            if edit == Edit::Delete {
                to_delete.push(container::key_at(parent, position));
            }
            overall = overall.and(edit);
            reservation.restart(|limit| parent.weight(limit))?;
        }
        ops::delete_children(&self.meter, parent, &to_delete)?;
        Ok(overall)
    }
}
