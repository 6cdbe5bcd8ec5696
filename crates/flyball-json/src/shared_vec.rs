//! A reference-counted vector with copy on write, in one allocation. Lists, objects and long strings are made of it.
//!
//! All clones of a vector have the same length, and only a vector with one owner is ever changed.
//! Unlike a general one, it is freed without an atomic write when it has one owner, as nearly all values do.

#![expect(unsafe_code, reason = "making and freeing values is a third of most jobs; see the benchmarks")]

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// What a [`SharedVec`] can hold.
pub(crate) trait Item: Clone {
    /// Whether dropping it does anything. If this is false in error, memory leaks.
    fn owns_memory(&self) -> bool;

    /// Runs what drops some items. Those that can be nested guard the stack here.
    fn drop_nested(drop_items: impl FnOnce());
}

/// The fields are in this order for [`Text`](crate::Text).
#[repr(C)]
pub(crate) struct SharedVec<T: Item> {
    /// Points to [`EMPTY`], or to an allocation with room for `capacity` items after the header.
    header: NonNull<Header>,
    /// This many of the items are initialised.
    length: usize,
    items: PhantomData<T>,
}

#[repr(C, align(8))]
struct Header {
    owners: AtomicUsize,
    capacity: usize,
}

/// It is never written to. Having no owners, it never counts as unique.
static EMPTY: Header = Header { owners: AtomicUsize::new(0), capacity: 0 };

// SAFETY: as for `Arc<[T]>`: the count is atomic, and items are changed only through the sole owner.
unsafe impl<T: Item + Send + Sync> Send for SharedVec<T> {}
// SAFETY: as above.
unsafe impl<T: Item + Send + Sync> Sync for SharedVec<T> {}

impl<T: Item> SharedVec<T> {
    #[inline]
    pub const fn new() -> Self {
        Self { header: NonNull::from_ref(&EMPTY), length: 0, items: PhantomData }
    }

    #[inline(always)]
    pub fn with_capacity(capacity: usize) -> Self {
        if capacity == 0 {
            return Self::new();
        }
        let layout = Self::layout(capacity);
        // SAFETY: the layout has a header, so its size is not zero.
        let header = Self::initialise(unsafe { alloc::alloc(layout) }, capacity);
        Self { header, length: 0, items: PhantomData }
    }

    /// Moves all items out of `items`.
    #[inline(always)]
    pub fn from_drained(items: &mut Self) -> Self {
        let drained = items.make_mut();
        let mut vector = Self::with_capacity(drained.len());
        // SAFETY: the new vector has room for the items, and their only owner forgets them.
        unsafe { ptr::copy_nonoverlapping(drained.as_ptr(), vector.first(), drained.len()) };
        vector.length = std::mem::take(&mut items.length);
        vector
    }

    #[inline]
    fn layout(capacity: usize) -> Layout {
        const { assert!(align_of::<T>() <= align_of::<Header>()) };
        // One check that covers the library's, so that the compiler drops those.
        assert!(capacity < isize::MAX as usize / 2 / size_of::<T>(), "a value fits in memory");
        let size = size_of::<Header>() + size_of::<T>() * capacity;
        Layout::from_size_align(size, align_of::<Header>()).expect("its size has been checked")
    }

    /// `memory` is what the allocator gave for this capacity.
    #[inline]
    fn initialise(memory: *mut u8, capacity: usize) -> NonNull<Header> {
        let Some(header) = NonNull::new(memory.cast::<Header>()) else {
            alloc::handle_alloc_error(Self::layout(capacity))
        };
        // SAFETY: the memory is large and aligned enough, and nothing else points to it.
        unsafe { header.write(Header { owners: AtomicUsize::new(1), capacity }) };
        header
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: it lives for as long as it has an owner.
        unsafe { self.header.as_ref() }
    }

    #[inline]
    fn first(&self) -> *mut T {
        self.header.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    fn is_unique(&self) -> bool {
        self.header().owners.load(Acquire) == 1
    }

    /// Whether a change would have to copy the items first.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.header().owners.load(Acquire) > 1
    }

    /// Makes it the only owner of room for `more` items, if that is not zero.
    #[inline]
    pub fn reserve(&mut self, more: usize) {
        if self.header().capacity - self.length < more || !self.is_unique() {
            self.reallocate(more);
        }
    }

    #[cold]
    fn reallocate(&mut self, more: usize) {
        let needed = self.length.saturating_add(more);
        let capacity = if more == 0 { needed } else { needed.max(self.length.saturating_mul(2)).max(4) };
        if self.is_unique() {
            let old = Self::layout(self.header().capacity);
            // SAFETY: it was allocated with that layout, has no other owner, and keeps room for its items.
            let memory =
                unsafe { alloc::realloc(self.header.as_ptr().cast(), old, Self::layout(capacity).size()) };
            self.header = Self::initialise(memory, capacity);
        } else {
            let mut copy = Self::with_capacity(capacity);
            for item in self.iter() {
                // SAFETY: the copy is new, and has room for all the items.
                unsafe { copy.push_unchecked(item.clone()) };
            }
            *self = copy;
        }
    }

    /// The vector must have one owner, and room for the item.
    #[inline(always)]
    unsafe fn push_unchecked(&mut self, item: T) -> &mut T {
        let place = self.first().wrapping_add(self.length);
        self.length += 1;
        // SAFETY: the caller's promise.
        unsafe {
            place.write(item);
            &mut *place
        }
    }

    /// Makes the item only when there is room for it, so that it is written once, straight to its place.
    #[inline(always)]
    pub fn push_with(&mut self, make: impl FnOnce() -> T) -> &mut T {
        self.reserve(1);
        // SAFETY: there is room, and `make` cannot reach the vector to clone it.
        unsafe { self.push_unchecked(make()) }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let last = self.make_mut().len().checked_sub(1)?;
        self.length = last;
        // SAFETY: the item was initialised, and its only owner has given it up.
        Some(unsafe { self.first().add(last).read() })
    }

    #[inline]
    pub fn make_mut(&mut self) -> &mut [T] {
        self.reserve(0);
        // SAFETY: the items are initialised, and either have no other owner or are none.
        unsafe { std::slice::from_raw_parts_mut(self.first(), self.length) }
    }

    pub fn remove(&mut self, position: usize) -> Option<T> {
        self.make_mut()[position..].rotate_left(1);
        self.pop()
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&mut T) -> bool) {
        let items = self.make_mut();
        let mut kept = 0;
        for position in 0..items.len() {
            if keep(&mut items[position]) {
                items.swap(kept, position);
                kept += 1;
            }
        }
        while self.length > kept {
            self.pop();
        }
    }

    /// It takes the fields by value, so that a vector can stay in registers until it is dropped.
    #[inline(never)]
    unsafe fn release(header: NonNull<Header>, length: usize) {
        // SAFETY: the caller is still an owner.
        let Header { owners, capacity } = unsafe { header.as_ref() };
        let capacity = *capacity;
        if owners.load(Acquire) != 1 && owners.fetch_sub(1, AcqRel) != 1 {
            return;
        }
        if std::mem::needs_drop::<T>() {
            // SAFETY: the items are initialised, and this was their last owner.
            let items = unsafe { std::slice::from_raw_parts_mut(header.as_ptr().add(1).cast::<T>(), length) };
            if let Some(first_owner) = items.iter().position(T::owns_memory) {
                T::drop_nested(|| {
                    for item in items[first_owner..].iter_mut().filter(|item| item.owns_memory()) {
                        // SAFETY: each is dropped once, and not used again.
                        unsafe { ptr::drop_in_place(item) };
                    }
                });
            }
        }
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(header.as_ptr().cast(), Self::layout(capacity)) };
    }
}

impl SharedVec<u8> {
    #[inline]
    pub fn extend_from_slice(&mut self, bytes: &[u8]) {
        self.reserve(bytes.len());
        // SAFETY: there is room for the bytes, and with one owner they cannot be the vector's own.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.first().add(self.length), bytes.len()) };
        self.length += bytes.len();
    }
}

impl Item for u8 {
    fn owns_memory(&self) -> bool {
        false
    }

    fn drop_nested(_: impl FnOnce()) {}
}

impl<T: Item> Drop for SharedVec<T> {
    #[inline]
    fn drop(&mut self) {
        if self.header().capacity != 0 {
            // SAFETY: this is an owner of an allocation, and is not used again.
            unsafe { Self::release(self.header, self.length) };
        }
    }
}

impl<T: Item> Clone for SharedVec<T> {
    #[inline]
    fn clone(&self) -> Self {
        // The count cannot overflow: values are never leaked, so each owner takes memory.
        if self.header().capacity != 0 {
            self.header().owners.fetch_add(1, Relaxed);
        }
        Self { header: self.header, length: self.length, items: PhantomData }
    }
}

impl<T: Item> Deref for SharedVec<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the items are initialised, and are not changed while this owner is borrowed.
        unsafe { std::slice::from_raw_parts(self.first(), self.length) }
    }
}

impl<T: Item> Default for SharedVec<T> {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Item> Extend<T> for SharedVec<T> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        let items = items.into_iter();
        if let expected @ 1.. = items.size_hint().0 {
            self.reserve(expected);
        }
        for item in items {
            self.push_with(|| item);
        }
    }
}

impl<T: Item> FromIterator<T> for SharedVec<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let items = items.into_iter();
        let mut vector = Self::with_capacity(items.size_hint().0);
        vector.extend(items);
        vector
    }
}

impl<T: Item + std::fmt::Debug> std::fmt::Debug for SharedVec<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(formatter)
    }
}
