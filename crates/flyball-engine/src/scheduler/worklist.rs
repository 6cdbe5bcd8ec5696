//! The chains at which something has changed, so that an event costs the same in a long flow as in a short one.
//!
//! They are visited in passes, each from the last chain to the first. A chain that the pass has left behind waits for
//! the next.

use std::collections::BinaryHeap;

pub(super) struct Worklist {
    this_pass: BinaryHeap<usize>,
    next_pass: Vec<usize>,
    /// The chain that is being visited, or `usize::MAX` between passes.
    cursor: usize,
    is_listed: Vec<bool>,
}

impl Worklist {
    /// It starts with all chains.
    pub fn new(chains: usize) -> Self {
        let this_pass = (0..chains).collect();
        Self { this_pass, next_pass: Vec::new(), cursor: usize::MAX, is_listed: vec![true; chains] }
    }

    pub fn add(&mut self, index: usize) {
        if self.is_listed[index] {
            return;
        }
        self.is_listed[index] = true;
        if index < self.cursor { self.this_pass.push(index) } else { self.next_pass.push(index) }
    }

    pub fn add_all(&mut self) {
        for index in 0..self.is_listed.len() {
            self.add(index);
        }
    }

    pub fn pop(&mut self) -> Option<usize> {
        if self.this_pass.is_empty() {
            self.this_pass.extend(self.next_pass.drain(..));
        }
        let next = self.this_pass.pop();
        self.cursor = next.unwrap_or(usize::MAX);
        self.is_listed[next?] = false;
        next
    }
}
