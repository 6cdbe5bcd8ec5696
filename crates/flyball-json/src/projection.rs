//! Projections, which tell a reader the parts of a value that it need not build.

use std::sync::Arc;

use crate::Text;

/// The parts of a value that something will look at.
///
/// A value that is reached always keeps its type, and a scalar its content. A projection only says
/// which children of a list or object are reached.
#[derive(Clone, Debug, PartialEq)]
pub struct Projection(Option<Arc<Parts>>);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Parts {
    /// Each of these includes `each`.
    pub fields: Vec<(Text, Projection)>,
    pub each: Option<Projection>,
}

impl Projection {
    /// The whole value.
    #[inline]
    pub const fn all() -> Self {
        Self(None)
    }

    /// A scalar as it is, but no children of a list or object.
    pub fn surface() -> Self {
        Parts::default().into()
    }

    /// One field of an object.
    pub fn field(name: impl Into<Text>, inside: Self) -> Self {
        Parts { fields: vec![(name.into(), inside)], each: None }.into()
    }

    /// Every item of a list, or every field of an object.
    pub fn each(inside: Self) -> Self {
        if inside.is_all() { inside } else { Parts { fields: Vec::new(), each: Some(inside) }.into() }
    }

    /// Whether the whole value is needed.
    #[inline]
    pub fn is_all(&self) -> bool {
        self.0.is_none()
    }

    /// Whether no child of a list or object is needed.
    pub fn is_surface(&self) -> bool {
        self.parts().is_some_and(|parts| parts.fields.is_empty() && parts.each.is_none())
    }

    /// What is needed of the field `name`, if anything.
    #[inline]
    pub fn of_field(&self, name: &str) -> Option<&Self> {
        let Some(parts) = self.parts() else { return Some(self) };
        let named = parts.fields.iter().find(|(field, _)| field.as_str() == name);
        named.map(|(_, inside)| inside).or(parts.each.as_ref())
    }

    /// What is needed of the items of a list, if anything.
    #[inline]
    pub fn of_items(&self) -> Option<&Self> {
        self.parts().map_or(Some(self), |parts| parts.each.as_ref())
    }

    /// What either of the two needs.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        let (Some(left), Some(right)) = (self.parts(), other.parts()) else { return Self::all() };
        let either = |left: Option<&Self>, right: Option<&Self>| match (left, right) {
            (Some(left), Some(right)) => Some(left.union(right)),
            _ => left.or(right).cloned(),
        };
        let mut fields: Vec<(Text, Self)> = Vec::new();
        for (name, _) in left.fields.iter().chain(&right.fields) {
            if fields.iter().all(|(known, _)| known != name) {
                let inside = either(self.of_field(name), other.of_field(name));
                if let Some(inside) = inside {
                    fields.push((name.clone(), inside));
                }
            }
        }
        Parts { fields, each: either(left.each.as_ref(), right.each.as_ref()) }.into()
    }

    /// Whether the two are clones of each other, which is quicker to tell than whether they are equal.
    #[inline]
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    #[inline]
    pub(crate) fn parts(&self) -> Option<&Parts> {
        self.0.as_deref()
    }
}

impl From<Parts> for Projection {
    fn from(parts: Parts) -> Self {
        Self(Some(Arc::new(parts)))
    }
}
