//! Frames, which hold the variables, labels and function arguments that are in scope.

use flyball_json::Value;

use crate::ops::NULL;
use crate::tree::Node;

/// One variable, label or set of function arguments. Frames live on the stack.
pub(super) struct Frame<'f> {
    parent: Option<&'f Frame<'f>>,
    pub value: &'f Value,
    pub closures: &'f [Closure<'f>],
}

/// An argument of a function, with the frame in which it was written.
#[derive(Clone, Copy)]
pub(super) struct Closure<'f> {
    pub node: &'f Node,
    pub frame: &'f Frame<'f>,
}

impl<'f> Frame<'f> {
    pub const ROOT: Self = Self { parent: None, value: &NULL, closures: &[] };

    #[inline]
    pub fn with(&'f self, value: &'f Value) -> Self {
        self.with_arguments(value, &[])
    }

    #[inline]
    pub fn with_arguments(&'f self, value: &'f Value, closures: &'f [Closure<'f>]) -> Self {
        Self { parent: Some(self), value, closures }
    }

    #[inline]
    pub fn up(&self, distance: usize) -> &Self {
        (0..distance).fold(self, |frame, _| frame.parent.expect("the compiler counted the frames"))
    }
}
