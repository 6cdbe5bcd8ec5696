//! The string type of values and keys.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use ecow::EcoString;

/// A string that is held inline when short, and shared between clones when long.
#[derive(Clone, Default, Eq, PartialOrd, Ord)]
pub struct Text(EcoString);

impl Text {
    /// The empty string.
    #[inline]
    pub const fn new() -> Self {
        Self(EcoString::new())
    }

    /// The string itself.
    #[inline]
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Appends `more`, in place unless the string is shared.
    #[inline]
    pub fn push_str(&mut self, more: &str) {
        self.0.push_str(more);
    }
}

impl PartialEq for Text {
    /// Finding a field compares short strings, for which a call of `memcmp` costs more than the comparing.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        fn ends<const N: usize>(bytes: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
            (bytes.first_chunk(), bytes.last_chunk())
        }

        let left = self.as_bytes();
        let right = other.as_bytes();
        match left.len() {
            length if length != right.len() => false,
            2..4 => ends::<2>(left) == ends(right),
            4..8 => ends::<4>(left) == ends(right),
            8..=16 => ends::<8>(left) == ends(right),
            _ => left == right,
        }
    }
}

impl Hash for Text {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.as_str().hash(hasher);
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl Borrow<str> for Text {
    #[inline]
    fn borrow(&self) -> &str {
        self
    }
}

impl From<&str> for Text {
    #[inline]
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text {
    #[inline]
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl fmt::Write for Text {
    #[inline]
    fn write_str(&mut self, more: &str) -> fmt::Result {
        self.push_str(more);
        Ok(())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(formatter)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(formatter)
    }
}
