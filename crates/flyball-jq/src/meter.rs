//! Enforces the [`Limits`] of one run.
//!
//! Memory is estimated without help from the allocator. Whatever makes a value adds its size to `scratch`. A
//! generator puts `scratch` back after each round, since what a round made is gone by then, unless something
//! kept it. So each node that keeps results (`[…]`, `reduce`, …) has a [`Reservation`], which takes over all
//! that its rounds made, and now and then weighs what it holds to release what was dropped.

use std::cell::Cell;

use flyball_json::{Number, Text, Value};

use crate::Limits;
use crate::container::child_count;
use crate::error::{Outcome, Stop};

pub(crate) const ITEM: usize = size_of::<Value>();
pub(crate) const FIELD: usize = size_of::<(Text, Value)>();
/// What an allocation takes besides its content.
const HEADER: usize = 64;
/// Making or scanning this many bytes takes about as long as a step.
const BYTES_PER_STEP: usize = 16;

/// Larger than the margin of `flyball_json::with_stack`, so that values need no segments of their own.
const STACK_MARGIN: usize = 256 * 1024;
const STACK_SEGMENT: usize = 4 * 1024 * 1024;
/// The stack that each call allowed by `limits.depth` may take on average.
const STACK_PER_CALL: usize = if cfg!(debug_assertions) { 3072 } else { 1536 };

pub(crate) struct Meter<'a> {
    limits: &'a Limits,
    steps_left: Cell<i64>,
    spent: Cell<usize>,
    scratch: Cell<usize>,
    /// The bytes of all open reservations, and of the results sent so far.
    reserved: Cell<usize>,
    /// The value of `spent` before which [`Self::settle`] does not weigh again.
    settled_until: Cell<usize>,
    calls: Cell<usize>,
    /// The address below which the stack must not grow.
    stack_floor: Cell<usize>,
    segments: Cell<usize>,
}

impl<'a> Meter<'a> {
    #[inline]
    pub fn new(limits: &'a Limits) -> Self {
        Self {
            limits,
            steps_left: Cell::new(limits.steps.try_into().unwrap_or(i64::MAX)),
            spent: Cell::new(0),
            scratch: Cell::new(0),
            reserved: Cell::new(0),
            settled_until: Cell::new(0),
            calls: Cell::new(0),
            stack_floor: Cell::new(stack_floor()),
            segments: Cell::new(0),
        }
    }

    #[inline]
    pub fn spent(&self) -> usize {
        self.spent.get()
    }

    #[inline(always)]
    pub fn work(&self, steps: usize) -> Outcome {
        self.steps_left.update(|left| left.wrapping_sub(steps as i64));
        if self.steps_left.get() < 0 { Err(self.out_of_steps()) } else { Ok(()) }
    }

    /// Counts the work of looking at `bytes`.
    #[inline]
    pub fn scan(&self, bytes: usize) -> Outcome {
        self.work(bytes / BYTES_PER_STEP)
    }

    /// Counts the work of passing over `bytes` many at a time, as in comparing strings.
    #[inline]
    pub fn scan_fast(&self, bytes: usize) -> Outcome {
        self.scan(bytes / 8)
    }

    /// Counts a copy of the digits of `number`.
    pub fn digits(&self, number: &Number) -> Outcome {
        if let Number::Literal(literal) = number { self.grow(literal.len()) } else { Ok(()) }
    }

    /// Counts exact arithmetic on `digits` in all. Converting them takes quadratic time.
    pub fn long_arithmetic(&self, digits: usize) -> Outcome {
        self.allocate(digits)?;
        self.work(50 + digits + (digits / 32).saturating_pow(2).min(1 << 60))
    }

    /// Counts a new string or container with `bytes` of content. Call it first if they could be many.
    #[inline]
    pub fn allocate(&self, bytes: usize) -> Outcome {
        self.grow(bytes.saturating_add(HEADER))
    }

    /// Counts `bytes` added to a value.
    #[inline]
    pub fn grow(&self, bytes: usize) -> Outcome {
        self.has_room_for(bytes)?;
        self.spent.update(|spent| spent + bytes);
        self.scratch.update(|scratch| scratch + bytes);
        self.scan(bytes)
    }

    #[inline]
    pub fn has_room_for(&self, bytes: usize) -> Outcome {
        let held = self.scratch.get() + self.reserved.get();
        if held.saturating_add(bytes) > self.limits.memory { Err(self.out_of_memory()) } else { Ok(()) }
    }

    /// Counts a string and makes a value of it.
    #[inline]
    pub fn text(&self, text: &str) -> Outcome<Value> {
        self.grow(text.len())?;
        Ok(text.into())
    }

    /// Counts the copy that changing `container` will make if it is shared.
    #[inline]
    pub fn unshare(&self, container: &mut Value) -> Outcome {
        match container {
            Value::Array(items) => {
                if items.is_shared() {
                    self.allocate(items.len() * ITEM)
                } else {
                    Ok(())
                }
            }
            Value::Object(fields) => {
                if fields.is_shared() {
                    self.allocate(fields.len() * FIELD)
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
        }
    }

    /// Counts a walk over all of `value` and gives its weight. Through sharing, a value that takes
    /// little memory can be too large ever to print or compare.
    pub fn traverse(&self, value: &Value) -> Outcome<usize> {
        let weight = value.weight(self.limits.memory);
        if weight > self.limits.memory {
            return Err(self.out_of_memory());
        }
        self.scan(weight)?;
        Ok(weight)
    }

    /// Counts a comparison, which looks at no more than the smaller side.
    #[inline]
    pub fn compare(&self, left: &Value, right: &Value) -> Outcome {
        match (left, right) {
            (Value::String(left), Value::String(right)) => self.scan_fast(left.len().min(right.len())),
            _ if child_count(left) > 0 && child_count(right) > 0 => self.traverse_smaller(left, right),
            _ => Ok(()),
        }
    }

    fn traverse_smaller(&self, left: &Value, right: &Value) -> Outcome {
        let mut limit = 1024;
        while limit < self.limits.memory {
            if let Some(weight) =
                [left, right].iter().map(|side| side.weight(limit)).find(|&weight| weight <= limit)
            {
                return self.scan(2 * weight);
            }
            limit = limit.saturating_mul(4);
        }
        self.traverse(left).or_else(|_| self.traverse(right)).map(drop)
    }

    /// The level of scratch memory, to go back to when what is made from now on has been dropped.
    #[inline]
    pub fn mark(&self) -> usize {
        self.scratch.get()
    }

    #[inline]
    pub fn release(&self, mark: usize) {
        self.scratch.set(mark);
    }

    /// Says that `survivor` is all that is left of what was made since `mark`.
    #[inline]
    pub fn settle(&self, mark: usize, survivor: &Value) {
        let made = self.scratch.get().saturating_sub(mark);
        if made > self.slack() && self.spent.get() >= self.settled_until.get() {
            self.settled_until.set(self.spent.get() + self.slack());
            self.scratch.set(mark + survivor.weight(made).min(made));
        }
    }

    /// How far an estimate may run ahead before it is checked by weighing.
    #[inline]
    fn slack(&self) -> usize {
        self.limits.memory / 32
    }

    #[inline]
    pub fn reserve(&self) -> Reservation<'_> {
        Reservation { meter: self, mark: self.mark(), spent: self.spent(), bytes: 0, weighed: 0 }
    }

    /// Runs the body of a function.
    #[inline(always)]
    pub fn call<T>(&self, body: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        if self.calls.get() >= self.limits.depth {
            return Err(self.too_deep());
        }
        self.calls.update(|calls| calls + 1);
        let outcome = body();
        self.calls.update(|calls| calls - 1);
        outcome
    }

    /// Counts one step, and tells whether it can be taken on this stack. If not, use [`Self::recover`].
    #[inline(always)]
    pub fn can_step(&self) -> bool {
        self.steps_left.update(|left| left - 1);
        self.steps_left.get() >= 0 && stack_address() >= self.stack_floor.get()
    }

    /// Takes a step that [`Self::can_step`] refused, on a new stack segment, if the limits allow it.
    #[cold]
    #[inline(never)]
    pub fn recover<T>(&self, step: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        self.work(2000)?;
        if self.segments.get() > self.limits.depth.saturating_mul(STACK_PER_CALL) / STACK_SEGMENT + 8 {
            return Err(self.too_deep());
        }
        self.segments.update(|segments| segments + 1);
        let floor = self.stack_floor.get();
        let outcome = stacker::grow(STACK_SEGMENT, || {
            self.stack_floor.set(stack_floor());
            step()
        });
        self.stack_floor.set(floor);
        self.segments.update(|segments| segments - 1);
        outcome
    }

    /// Takes one step of a recursion.
    #[inline(always)]
    pub fn step<T>(&self, step: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        if self.can_step() { step() } else { self.recover(step) }
    }

    #[cold]
    fn out_of_steps(&self) -> Stop {
        limit_error(&format!("took more than {} steps", self.limits.steps), "an endless loop", "steps")
    }

    #[cold]
    pub fn out_of_memory(&self) -> Stop {
        let amount = match self.limits.memory {
            bytes if bytes % (1 << 20) == 0 => format!("{} MiB", bytes >> 20),
            bytes => format!("{bytes} bytes"),
        };
        limit_error(
            &format!("needs more than {amount} of memory"),
            "a value or a stream that grows without end",
            "memory",
        )
    }

    #[cold]
    fn too_deep(&self) -> Stop {
        limit_error(
            &format!("recursed too deeply for a depth of {} calls", self.limits.depth),
            "endless recursion",
            "depth",
        )
    }
}

fn limit_error(limit: &str, suspect: &str, setting: &str) -> Stop {
    Stop::limit(format!(
        "the expression {limit}, which is the limit; look for {suspect}, or raise `limits.{setting}` in the settings file"
    ))
}

#[inline(always)]
fn stack_address() -> usize {
    let local = std::mem::MaybeUninit::<u8>::uninit();
    local.as_ptr().addr()
}

/// Where the size of the stack is unknown, the first step moves to a segment of known size.
#[inline]
fn stack_floor() -> usize {
    stacker::remaining_stack().map_or(usize::MAX, |left| stack_address().saturating_sub(left) + STACK_MARGIN)
}

/// The memory held by something that outlives the rounds of a loop. When dropped, it becomes scratch.
pub(crate) struct Reservation<'a> {
    meter: &'a Meter<'a>,
    mark: usize,
    /// The meter's total when the last round ended.
    spent: usize,
    bytes: usize,
    /// The size just after it was last weighed.
    weighed: usize,
}

impl Reservation<'_> {
    /// Takes over what was made since the last round. `weigh` measures all that is held, up to a bound.
    #[inline(always)]
    pub fn end_round(&mut self, weigh: impl FnOnce(usize) -> usize) -> Outcome {
        let meter = self.meter;
        let made = (meter.spent() - self.spent).min(meter.mark().saturating_sub(self.mark));
        self.spent = meter.spent();
        let is_due = self.bytes - self.weighed > meter.slack().max(self.weighed / 4);
        self.bytes += made;
        meter.reserved.update(|reserved| reserved + made);
        if is_due { self.shrink_to(weigh(self.bytes)) } else { Ok(()) }
    }

    /// A round of a loop that has no generator to put the scratch memory back.
    pub fn restart(&mut self, weigh: impl FnOnce(usize) -> usize) -> Outcome {
        self.end_round(weigh)?;
        self.meter.release(self.mark);
        Ok(())
    }

    #[cold]
    fn shrink_to(&mut self, weight: usize) -> Outcome {
        self.weighed = weight.min(self.bytes);
        self.meter.reserved.update(|reserved| reserved - (self.bytes - self.weighed));
        self.bytes = self.weighed;
        self.meter.scan(self.weighed / 16)
    }
}

impl Drop for Reservation<'_> {
    #[inline]
    fn drop(&mut self) {
        let meter = self.meter;
        let unseen = (meter.spent() - self.spent).min(meter.mark().saturating_sub(self.mark));
        meter.reserved.update(|reserved| reserved - self.bytes);
        meter.scratch.set(self.mark + self.bytes + unseen);
    }
}

/// The weight of all `values`, counted up to `limit`.
pub(crate) fn weight_of<'v>(values: impl IntoIterator<Item = &'v Value>, limit: usize) -> usize {
    let mut total = 0;
    for value in values {
        if total > limit {
            return limit;
        }
        total += value.weight(limit - total);
    }
    total
}

impl Meter<'_> {
    /// Counts a result as held for the rest of the run, as whoever takes it may well keep it.
    #[inline]
    pub fn keep_result(&self, result: &Value, spent_before: usize) -> Outcome {
        // With this little made, a result cannot share enough to be much larger than the input.
        const MAX_UNWEIGHED: usize = 1024;
        const ENVELOPE: usize = 2 * ITEM;
        let made = self.spent() - spent_before;
        let weight = if self.spent() > MAX_UNWEIGHED { self.traverse(result)?.min(made) } else { made };
        self.reserved.update(|reserved| reserved + weight + ENVELOPE);
        if self.reserved.get() > self.limits.memory { Err(self.out_of_memory()) } else { Ok(()) }
    }
}
