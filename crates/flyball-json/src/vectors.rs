//! The vector instructions that a reader uses, which are picked at run time.
//!
//! The parser is compiled once for each kind. Both give the same results, and the tests compare them.

use crate::scan::{non_digits, special};

/// Thirty-two bytes of text.
pub(crate) type Block = [u8; 32];

/// A set of instructions. Having a value of the type shows that the processor has them.
pub(crate) trait Vectors: Copy {
    /// One bit for each quote, backslash or control character.
    fn special(self, block: &Block) -> u32;

    /// One bit for each byte that is not a digit.
    fn non_digits(self, block: &Block) -> u32;

    /// Asks for the cache line at `address`, which may be any, if there is an instruction for that.
    #[inline(always)]
    fn prefetch(self, _address: *const u8) {}

    /// Calls `body` in a function of its own that may use the instructions. So must every function that is not inlined.
    ///
    /// The arguments are not captured, so that they stay in registers.
    fn call<A, B, C, D, E, T>(self, a: A, b: B, c: C, d: D, e: E, body: impl FnOnce(A, B, C, D, E) -> T)
    -> T;
}

/// What every processor of the target has: SSE2, NEON, or no vectors at all.
#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Vectors for Portable {
    #[inline(always)]
    fn special(self, block: &Block) -> u32 {
        by_halves(block, special)
    }

    #[inline(always)]
    fn non_digits(self, block: &Block) -> u32 {
        by_halves(block, non_digits)
    }

    #[inline(never)]
    fn call<A, B, C, D, E, T>(
        self,
        a: A,
        b: B,
        c: C,
        d: D,
        e: E,
        body: impl FnOnce(A, B, C, D, E) -> T,
    ) -> T {
        body(a, b, c, d, e)
    }
}

#[inline(always)]
fn by_halves(block: &Block, bits: impl Fn([u8; 16]) -> u32) -> u32 {
    let (halves, _) = block.as_chunks();
    bits(halves[0]) | bits(halves[1]) << 16
}

#[cfg(target_arch = "x86_64")]
pub(crate) use avx2::Avx2;

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "the instructions are picked at run time; see the benchmarks for the gain")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Block, Vectors};

    /// AVX2, and the instructions for bits that came with it.
    #[derive(Clone, Copy)]
    pub(crate) struct Avx2(());

    impl Avx2 {
        #[inline]
        pub fn detect() -> Option<Self> {
            let has_all = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2");
            has_all.then_some(Self(()))
        }
    }

    impl Vectors for Avx2 {
        #[inline(always)]
        fn special(self, block: &Block) -> u32 {
            // SAFETY: `self` shows that the processor has AVX2, and the load is of the block's 32 bytes.
            unsafe {
                let bytes = _mm256_loadu_si256(block.as_ptr().cast());
                let quotes = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'"' as i8));
                let backslashes = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'\\' as i8));
                let controls = _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8(0x1F)), bytes);
                _mm256_movemask_epi8(_mm256_or_si256(_mm256_or_si256(quotes, backslashes), controls)) as u32
            }
        }

        #[inline(always)]
        fn non_digits(self, block: &Block) -> u32 {
            // SAFETY: as above.
            unsafe {
                let values =
                    _mm256_sub_epi8(_mm256_loadu_si256(block.as_ptr().cast()), _mm256_set1_epi8(b'0' as i8));
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_max_epu8(values, _mm256_set1_epi8(10)), values))
                    as u32
            }
        }

        #[inline(always)]
        fn prefetch(self, address: *const u8) {
            // SAFETY: this reads nothing that the program sees, and never faults.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        }

        #[inline(always)]
        fn call<A, B, C, D, E, T>(
            self,
            a: A,
            b: B,
            c: C,
            d: D,
            e: E,
            body: impl FnOnce(A, B, C, D, E) -> T,
        ) -> T {
            // SAFETY: `self` shows that the processor has these instructions.
            unsafe { with_instructions(a, b, c, d, e, body) }
        }
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,bmi1,bmi2")]
    fn with_instructions<A, B, C, D, E, T>(
        a: A,
        b: B,
        c: C,
        d: D,
        e: E,
        body: impl FnOnce(A, B, C, D, E) -> T,
    ) -> T {
        body(a, b, c, d, e)
    }
}
