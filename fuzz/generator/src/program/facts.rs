//! What is known of a value without running the program. It holds for every lane of a vector.

use std::ops::RangeInclusive;

use warpcheck_ir::{Prim, Scalar};

/// Which invocations agree on a value, or are together in some code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Uniformity {
    #[default]
    Divergent,
    Subgroup,
    Workgroup,
}

/// Floats that are multiples of `2^-fraction` and at most `2^magnitude` in size.
///
/// Sums and products of such floats lie on a grid again, so it can be told in advance that a result
/// is finite, normal and in need of no rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub magnitude: i32,
    pub fraction: i32,
}

impl Grid {
    /// Where all floats lie that pass through memory, composites, calls and region edges.
    pub const fn tame(scalar: Scalar) -> Self {
        match scalar {
            Scalar::F32 | Scalar::F64 => Self { magnitude: 7, fraction: 3 },
            _ => Self { magnitude: 3, fraction: 1 },
        }
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            magnitude: self.magnitude.max(other.magnitude),
            fraction: self.fraction.max(other.fraction),
        }
    }

    pub fn sum(self, other: Self) -> Self {
        let joined = self.join(other);
        Self { magnitude: joined.magnitude + 1, ..joined }
    }

    pub fn product(self, other: Self) -> Self {
        Self {
            magnitude: self.magnitude + other.magnitude,
            fraction: self.fraction + other.fraction,
        }
    }

    /// Whether every point is finite and normal in `scalar`.
    pub fn is_in_range(self, scalar: Scalar) -> bool {
        self.magnitude.max(self.fraction) <= if scalar == Scalar::F16 { 14 } else { 100 }
    }

    /// Whether `scalar` holds every point. Vulkan promises `f64` only the precision of `f32`.
    pub fn is_exact(self, scalar: Scalar) -> bool {
        let precision = match scalar {
            Scalar::BF16 => 8,
            Scalar::F16 => 11,
            _ => 24,
        };
        self.is_in_range(scalar) && self.magnitude + self.fraction <= precision
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    /// The least unsigned value of an integer.
    pub low: u64,
    /// The greatest unsigned value of an integer.
    pub high: u64,
    pub grid: Grid,
    pub uniformity: Uniformity,
}

impl Facts {
    /// What holds for any value with this component.
    pub fn any(scalar: Scalar) -> Self {
        Self {
            low: 0,
            high: scalar.mask(),
            grid: Grid::tame(scalar),
            uniformity: Uniformity::Divergent,
        }
    }

    pub fn range(self) -> RangeInclusive<u64> {
        self.low..=self.high
    }

    pub fn is_within(self, range: &RangeInclusive<u64>) -> bool {
        range.contains(&self.low) && range.contains(&self.high)
    }

    pub fn bounded(self, range: RangeInclusive<u64>) -> Self {
        Self { low: *range.start(), high: *range.end(), ..self }
    }

    /// The facts of the result of `prim`, which has the component `scalar`. Grids are the caller's.
    pub fn of_result(prim: Prim, scalar: Scalar, args: &[Self]) -> Self {
        let uniformity = args.iter().map(|arg| arg.uniformity).min().unwrap_or_default();
        let any = Self { uniformity, ..Self::any(scalar) };
        let ones = |value: u64| value.checked_ilog2().map_or(0, |top| u64::MAX >> (63 - top));
        let range = match (prim, args) {
            (Prim::And, [a, b]) => Some(0..=a.high.min(b.high)),
            (Prim::Or, [a, b]) => Some(a.low.max(b.low)..=ones(a.high | b.high)),
            (Prim::Xor, [a, b]) => Some(0..=ones(a.high | b.high)),
            (Prim::Add, [a, b]) => a.high.checked_add(b.high).map(|high| a.low + b.low..=high),
            (Prim::Sub, [a, b]) => a.low.checked_sub(b.high).map(|low| low..=a.high - b.low),
            (Prim::Mul, [a, b]) => a.high.checked_mul(b.high).map(|high| a.low * b.low..=high),
            (Prim::UDiv, [a, b]) => Some(0..=a.high / b.low.max(1)),
            (Prim::SRem | Prim::SMod, [a, b]) if a.high.max(b.high) > scalar.mask() >> 1 => None,
            (Prim::URem | Prim::SRem | Prim::SMod, [a, b]) => {
                Some(0..=a.high.min(b.high.saturating_sub(1)))
            }
            (Prim::LShr, [a, b]) => Some(0..=a.high >> b.low.min(63)),
            (Prim::UMin, [a, b]) => Some(a.low.min(b.low)..=a.high.min(b.high)),
            (Prim::UMax, [a, b]) => Some(a.low.max(b.low)..=a.high.max(b.high)),
            (Prim::Select, [_, a, b]) => Some(a.low.min(b.low)..=a.high.max(b.high)),
            (Prim::UConvert, [a]) => Some(a.range()),
            (Prim::Popcount, _) => Some(0..=32),
            (Prim::UAddCarry | Prim::USubBorrow, _) => Some(0..=1),
            _ => None,
        };
        range.filter(|range| *range.end() <= scalar.mask()).map_or(any, |range| any.bounded(range))
    }
}
