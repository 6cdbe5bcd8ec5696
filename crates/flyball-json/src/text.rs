//! The string type of values and keys.
//!
//! A string of up to 15 bytes is always inline, with zeros after it. So two short ones are equal if their words are.

#![expect(
    unsafe_code,
    reason = "a short string is made, compared and written as two words; see the benchmarks"
)]

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::mem::ManuallyDrop;
use std::ops::Deref;

use crate::scan::{first_bytes, padded};
use crate::shared_vec::SharedVec;

const MAX_INLINE: usize = 15;
/// Set in the last byte of an inline string, whose other bits are its length.
const INLINE: u8 = 0x80;

// In a shared string that byte is the top of its length, which is never so large, or else a part of the filler.
const _: () = assert!(cfg!(target_endian = "little"), "Flyball needs a little-endian processor");

/// A string that is held inline when short, and shared between clones when long.
pub struct Text(Repr);

/// Both kinds hold UTF-8.
#[repr(C)]
union Repr {
    inline: [u64; 2],
    shared: ManuallyDrop<Shared>,
}

#[derive(Clone)]
#[repr(C)]
struct Shared {
    bytes: SharedVec<u8>,
    /// Zeros, on processors with short pointers.
    filler: [u8; 16 - size_of::<SharedVec<u8>>()],
}

impl Text {
    /// The empty string.
    #[inline]
    pub const fn new() -> Self {
        Self::inline(0, 0)
    }

    /// `bytes` has `length` bytes of UTF-8, and then zeros.
    #[inline(always)]
    const fn inline(bytes: u128, length: usize) -> Self {
        let last_byte = INLINE as u64 | length as u64;
        Self(Repr { inline: [bytes as u64, (bytes >> 64) as u64 | last_byte << 56] })
    }

    #[inline(never)]
    fn shared(parts: [&str; 2]) -> Shared {
        let mut bytes = SharedVec::with_capacity(parts[0].len() + parts[1].len());
        bytes.extend_from_slice(parts[0].as_bytes());
        if !parts[1].is_empty() {
            bytes.extend_from_slice(parts[1].as_bytes());
        }
        Shared { bytes, filler: Default::default() }
    }

    /// The same as `part.into()`, but quicker if `part` lies in `whole`, since bytes after it may then be read.
    #[inline(always)]
    pub fn from_part(whole: &str, part: &str) -> Self {
        if part.len() > MAX_INLINE {
            return Self(Repr { shared: ManuallyDrop::new(Self::shared([part, ""])) });
        }
        let offset = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
        let bytes = match whole.as_bytes().get(offset..).and_then(<[u8]>::first_chunk) {
            // They begin at the address of `part`, so they begin with it.
            Some(window) => first_bytes(u128::from_le_bytes(*window), part.len()),
            None => padded(part.as_bytes()),
        };
        Self::inline(bytes, part.len())
    }

    #[inline(always)]
    fn last_word(&self) -> u64 {
        // SAFETY: in both kinds, the second word is an integer.
        unsafe { self.0.inline[1] }
    }

    #[inline(always)]
    pub(crate) fn is_inline(&self) -> bool {
        (self.last_word() >> 56) as u8 & INLINE != 0
    }

    /// If it is inline, its bytes with the length after them, which are never those of another string.
    #[inline(always)]
    fn words(&self) -> Option<[u64; 2]> {
        // SAFETY: it is inline.
        if self.is_inline() { Some(unsafe { self.0.inline }) } else { None }
    }

    /// If it is inline, sixteen bytes that begin with it, and its length.
    #[inline(always)]
    pub(crate) fn padded(&self) -> Option<([u8; 16], usize)> {
        let [low, high] = self.words()?;
        Some(((u128::from(high) << 64 | u128::from(low)).to_le_bytes(), (high >> 56) as usize & MAX_INLINE))
    }

    /// The string itself.
    #[inline(always)]
    pub fn as_str(&self) -> &str {
        // SAFETY: the last byte tells the kind. An inline string begins with as many bytes of UTF-8 as that byte says.
        unsafe {
            str::from_utf8_unchecked(if self.is_inline() {
                let length = (self.last_word() >> 56) as usize & MAX_INLINE;
                std::slice::from_raw_parts((&raw const self.0).cast(), length)
            } else {
                &self.0.shared.bytes
            })
        }
    }

    /// Appends `more`, in place unless the string is shared.
    #[inline]
    pub fn push_str(&mut self, more: &str) {
        let length = self.len() + more.len();
        if !self.is_inline() {
            // SAFETY: it is not inline.
            unsafe { (*self.0.shared).bytes.extend_from_slice(more.as_bytes()) };
        } else if length <= MAX_INLINE {
            *self =
                Self::inline(padded(self.as_bytes()) | padded(more.as_bytes()) << (8 * self.len()), length);
        } else {
            *self = Self(Repr { shared: ManuallyDrop::new(Self::shared([self, more])) });
        }
    }
}

impl Clone for Text {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self(match self.words() {
            Some(inline) => Repr { inline },
            // SAFETY: it is not inline.
            None => Repr { shared: unsafe { self.0.shared.clone() } },
        })
    }
}

impl Drop for Text {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.is_inline() {
            // SAFETY: it is not inline, and is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0.shared) };
        }
    }
}

impl Default for Text {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for Text {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        // The same last word means the same kind and length.
        self.last_word() == other.last_word()
            && match self.words() {
                Some(words) => Some(words) == other.words(),
                None => self.as_str() == other.as_str(),
            }
    }
}

impl Eq for Text {}

impl Ord for Text {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for Text {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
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
        Self::from_part("", text)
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
