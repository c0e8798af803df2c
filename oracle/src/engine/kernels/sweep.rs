//! Applies a function of one lane to whole rows, in a loop that the compiler turns into vector
//! instructions. Each function gets a loop of its own, once for AVX2 and once for any processor.

/// Lanes that are worked on together, with one bit of a word for each.
pub(in crate::engine) const CHUNK: usize = 32;

/// One register's words for the lanes of one chunk.
pub(in crate::engine) type Chunk = [u32; CHUNK];

/// One op on the rows of its registers. Each slice has an entry for each chunk.
pub(super) struct Sweep<'a> {
    pub out: &'a mut [Chunk],
    pub args: [&'a [Chunk]; 4],
    /// The lanes to write.
    pub live: &'a [u32],
    /// Gets the lanes whose result cannot be trusted, live or not.
    pub unsure: &'a mut [u32],
}

const BITS: Chunk = {
    let (mut bits, mut lane) = ([0; CHUNK], 0);
    while lane < CHUNK {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// One bit for each lane of `chunk` that is not zero.
#[inline]
pub(in crate::engine) fn nonzero(chunk: &Chunk) -> u32 {
    chunk.iter().zip(&BITS).fold(0, |all, (&word, &bit)| all | if word != 0 { bit } else { 0 })
}

#[inline(always)]
fn portable(
    out: &mut [Chunk],
    [a, b, c, d]: &[&[Chunk]; 4],
    live: &[u32],
    unsure: &mut [u32],
    f: impl Fn([u32; 4]) -> (u32, bool),
) {
    for (chunk, (out, &live)) in out.iter_mut().zip(live).enumerate() {
        if live == 0 {
            continue;
        }
        let (Some(a), Some(b), Some(c), Some(d)) =
            (a.get(chunk), b.get(chunk), c.get(chunk), d.get(chunk))
        else {
            return;
        };
        let mut doubts = 0;
        for lane in 0..CHUNK {
            let (word, doubt) = f([a[lane], b[lane], c[lane], d[lane]]);
            let keep = u32::from(live & BITS[lane] == 0).wrapping_neg();
            out[lane] = out[lane] & keep | word & !keep;
            doubts |= u32::from(doubt).wrapping_neg() & BITS[lane];
        }
        if doubts != 0 {
            unsure[chunk] |= doubts;
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2(
    out: &mut [Chunk],
    args: &[&[Chunk]; 4],
    live: &[u32],
    unsure: &mut [u32],
    f: impl Fn([u32; 4]) -> (u32, bool),
) {
    portable(out, args, live, unsure, f);
}

impl Sweep<'_> {
    /// `f` gives a lane's result, and whether that cannot be trusted.
    #[inline(never)]
    #[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "AVX2 is chosen at run time"))]
    pub fn checked(&mut self, f: impl Fn([u32; 4]) -> (u32, bool)) {
        #[cfg(target_arch = "x86_64")]
        if std::arch::is_x86_feature_detected!("avx2") {
            // SAFETY: the processor was just seen to have AVX2, which is all that the function needs.
            return unsafe { with_avx2(self.out, &self.args, self.live, self.unsure, f) };
        }
        portable(self.out, &self.args, self.live, self.unsure, f);
    }

    /// `f` gives a lane's result from its first two operands, whatever they are.
    #[inline(always)]
    pub fn total(&mut self, f: impl Fn(u32, u32) -> u32) {
        self.checked(move |[a, b, ..]| (f(a, b), false));
    }

    /// Leaves all lanes to the evaluators.
    pub fn decline(&mut self) {
        self.unsure.fill(u32::MAX);
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn call_with_avx2(work: impl FnOnce()) {
    work();
}

/// Does `work`, which must be inlined, with the widest vectors that the processor has.
#[inline]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "AVX2 is chosen at run time"))]
pub(super) fn widest(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        // SAFETY: the processor was just seen to have AVX2, which is all that the function needs.
        return unsafe { call_with_avx2(work) };
    }
    work();
}
