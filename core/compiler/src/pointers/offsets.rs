//! Sets of byte offsets, as strided intervals. Every operation gives a superset of the true result,
//! also where offsets wrap.

/// `low`, `low + step` and so on, up to `high`. The step is 0 exactly when there is one offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Offsets {
    pub(super) low: u32,
    pub(super) high: u32,
    step: u32,
}

fn gcd(mut a: u32, mut b: u32) -> u32 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

impl Offsets {
    pub(super) fn exactly(offset: u32) -> Self {
        Self { low: offset, high: offset, step: 0 }
    }

    fn up_to(low: u32, most: u32, step: u32) -> Self {
        match (most - low).checked_div(step) {
            None | Some(0) => Self::exactly(low),
            Some(steps) => Self { low, high: low + steps * step, step },
        }
    }

    /// All that differ from `offset` by a multiple of `step`, modulo 2^32.
    fn wrapping(offset: u32, step: u32) -> Self {
        match 1_u32.checked_shl(step.trailing_zeros()) {
            Some(step) => Self::up_to(offset % step, u32::MAX, step),
            None => Self::exactly(offset),
        }
    }

    pub(super) fn constant(self) -> Option<u32> {
        (self.step == 0).then_some(self.low)
    }

    /// The remainder by `divisor`, if it is the same for all.
    pub(super) fn remainder(self, divisor: u32) -> Option<u32> {
        self.step.is_multiple_of(divisor).then_some(self.low % divisor)
    }

    pub(super) fn join(self, other: Self) -> Self {
        let step = gcd(gcd(self.step, other.step), self.low.abs_diff(other.low));
        Self::up_to(self.low.min(other.low), self.high.max(other.high), step)
    }

    /// Without bounds, so that a loop's analysis ends.
    pub(super) fn widen(self) -> Self {
        Self::wrapping(self.low, self.step)
    }

    /// With `bytes` added, modulo 2^32.
    pub(super) fn plus(self, bytes: u32) -> Self {
        let [low, high] = [self.low, self.high].map(|offset| offset.wrapping_add(bytes));
        if low <= high { Self { low, high, ..self } } else { Self::wrapping(low, self.step) }
    }

    /// With any multiple of `stride` added, modulo 2^32.
    pub(super) fn plus_any(self, stride: u32) -> Self {
        if stride == 0 { self } else { Self::wrapping(self.low, gcd(self.step, stride)) }
    }

    /// With the offset of any element of an array added; `None` is a run-time length.
    pub(super) fn plus_element(self, stride: u32, length: Option<u32>) -> Self {
        let last = length.map_or(u32::MAX, |length| stride.saturating_mul(length - 1));
        // No binding is as large as 2 GiB, so small moves from here do not wrap.
        let most = self.high.saturating_add(last).min(i32::MAX as u32).max(self.high);
        Self::up_to(self.low, most, gcd(self.step, stride))
    }

    /// Those that are no greater than `most`, if any are.
    pub(super) fn at_most(self, most: u32) -> Option<Self> {
        (self.low <= most).then(|| Self::up_to(self.low, self.high.min(most), self.step))
    }

    /// Those that are multiples of `alignment`, a power of two, if any can be.
    pub(super) fn aligned(self, alignment: u32) -> Option<Self> {
        match self.remainder(alignment) {
            Some(remainder) => (remainder == 0).then_some(self),
            None => {
                let low =
                    self.low.checked_next_multiple_of(alignment).filter(|&low| low <= self.high)?;
                Some(Self::up_to(low, self.high, alignment))
            }
        }
    }

    /// Each rounded down to a multiple of `alignment`.
    pub(super) fn rounded_down(self, alignment: u32) -> Self {
        let step = if self.remainder(alignment).is_some() { self.step } else { alignment };
        Self::up_to(self.low - self.low % alignment, self.high - self.high % alignment, step)
    }

    /// Their remainders by `stride`.
    pub(super) fn modulo(self, stride: u32) -> Self {
        let step = gcd(self.step, stride);
        Self::up_to(self.low % step, stride - 1, step)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{Strategy, any, prop_assert, prop_oneof, proptest};

    use super::Offsets;

    fn holds(set: Offsets, offset: u32) -> bool {
        (set.low..=set.high).contains(&offset) && (offset - set.low).is_multiple_of(set.step)
    }

    fn number() -> impl Strategy<Value = u32> {
        prop_oneof![0..64_u32, (0..64_u32).prop_map(u32::wrapping_neg), any::<u32>()]
    }

    proptest! {
        #[test]
        fn no_operation_loses_an_offset(a in number(), b in number(), c in number(), index in number(), stride in 1..40_u32) {
            let set = Offsets::exactly(a).join(Offsets::exactly(b)).join(Offsets::exactly(c));
            for offset in [a, b, c] {
                prop_assert!(holds(set, offset) && holds(set.widen(), offset));
                prop_assert!(holds(set.plus(index), offset.wrapping_add(index)));
                prop_assert!(holds(set.plus_any(stride), offset.wrapping_add(index.wrapping_mul(stride))));
                prop_assert!(holds(set.modulo(stride), offset % stride));
                prop_assert!(holds(set.rounded_down(4), offset & !3));
                prop_assert!(offset % 4 != 0 || set.aligned(4).is_some_and(|set| holds(set, offset)));
                prop_assert!(offset > index || set.at_most(index).is_some_and(|set| holds(set, offset)));
            }
        }
    }
}
