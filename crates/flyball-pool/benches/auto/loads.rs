//! The kinds of task.

use std::hint::black_box;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    /// Arithmetic alone.
    Computes,
    /// Passes over memory of its own, which fits in the cache only while few tasks run.
    ComputesInCache,
    Sleeps,
    /// Sleeps for 4 ms, then for 1 ms more with a lock held.
    Locks,
    /// The same with a spin lock, so that waiting threads take the CPU from the holder.
    Spins,
}

static LOCK: Mutex<()> = Mutex::new(());

const MILLISECOND: Duration = Duration::from_millis(1);

impl Load {
    /// A task stops spinning once it is no longer `wanted`, or a swamped pool would take minutes to empty.
    pub fn run(self, wanted: impl Fn() -> bool) {
        match self {
            Self::Computes => {
                _ = (0..400_000).fold(1_u64, |hash, step| black_box(hash.rotate_left(5) ^ step))
            }
            Self::ComputesInCache => chase_pointers(),
            Self::Sleeps => sleep(20 * MILLISECOND),
            Self::Locks => {
                sleep(4 * MILLISECOND);
                let _held = LOCK.lock().unwrap();
                sleep(MILLISECOND);
            }
            Self::Spins => {
                sleep(4 * MILLISECOND);
                let _held =
                    std::iter::repeat_with(|| LOCK.try_lock()).take_while(|_| wanted()).find_map(Result::ok);
                sleep(MILLISECOND);
            }
        }
    }
}

/// Each step depends on the last, so every miss of the cache is waited for.
fn chase_pointers() {
    const SLOTS: usize = 1 << 17;
    let next =
        Vec::from_iter((0..SLOTS as u32).map(|slot| slot.wrapping_mul(1_664_525).wrapping_add(12_345)));
    black_box((0..8 * SLOTS).fold(0, |slot, _| next[slot as usize % SLOTS]));
}
