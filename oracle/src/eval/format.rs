//! Float formats, the modes that an entry point sets for them, and directed rounding.

use warpcheck_ir::{FloatMode, Scalar};

/// A way to round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Nearest,
    Zero,
    Down,
    Up,
}

/// What a device does with denormals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Denormals {
    Either,
    Kept,
    Flushed,
}

/// A float type and what is promised of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    pub scalar: Scalar,
    /// Bits of the significand, the hidden one included.
    pub precision: i32,
    /// The exponent of the least normal number.
    pub least_exponent: i32,
    /// `None` lets an inexact result be either neighbour.
    pub rounding: Option<Direction>,
    pub denormals: Denormals,
    tiny: f64,
    max: f64,
    /// Signed zeros, infinities and NaNs are preserved.
    pub preserves: bool,
    /// It is an `f32` of which a device may keep only what an `f16` holds.
    pub relaxed: bool,
}

/// 2 to a power from -1074 to 1023.
pub(super) const fn power_of_two(exponent: i32) -> f64 {
    if exponent >= -1022 {
        f64::from_bits(((exponent + 1023) as u64) << 52)
    } else {
        f64::from_bits(1 << (exponent + 1074))
    }
}

impl Format {
    /// With nothing promised. What is no float is taken as `f32`.
    #[inline]
    pub const fn plain(scalar: Scalar) -> Self {
        let (scalar, precision, least_exponent) = match scalar {
            Scalar::F16 => (scalar, 11, -14),
            Scalar::BF16 => (scalar, 8, -126),
            Scalar::F64 => (scalar, 53, -1022),
            _ => (Scalar::F32, 24, -126),
        };
        let denormals = Denormals::Either;
        let tiny = power_of_two(least_exponent);
        let max = power_of_two(1 - least_exponent) * (2.0 - power_of_two(1 - precision));
        Self {
            scalar,
            precision,
            least_exponent,
            rounding: None,
            denormals,
            tiny,
            max,
            preserves: false,
            relaxed: false,
        }
    }

    /// What `RelaxedPrecision` leaves of an `f32`: the bits of an `f16`, and a range up to 2^14.
    pub const RELAXED: Self =
        Self { scalar: Scalar::F32, max: 16376.0, relaxed: true, ..Self::plain(Scalar::F16) };

    /// With no mode.
    #[inline]
    pub fn bare(self) -> Self {
        Self { rounding: None, denormals: Denormals::Either, preserves: false, ..self }
    }

    /// What the oracle's own device computes in.
    #[inline]
    pub fn own(self) -> Self {
        if self.relaxed { Self::plain(Scalar::F32) } else { self }
    }

    /// The format to which sums and products are correctly rounded. Unless a mode says how an `f64`
    /// rounds, it has only the precision of an `f32`.
    #[inline]
    pub fn promised(self) -> Self {
        if self.rounding.is_none() {
            Self { precision: self.precision.min(24), ..self }
        } else {
            self
        }
    }

    /// The format whose accuracy Vulkan promises for inexact functions: never better than `f32`.
    #[inline]
    pub fn coarse(self) -> Self {
        if self.scalar == Scalar::F64 { Self::plain(Scalar::F32) } else { self }
    }

    /// The least normal number.
    #[inline]
    pub fn tiny(self) -> f64 {
        self.tiny
    }

    /// The greatest finite number.
    #[inline]
    pub fn max(self) -> f64 {
        self.max
    }

    /// The distance between floats at the magnitude of `value`.
    #[inline]
    pub fn ulp(self, value: f64) -> f64 {
        let exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
        power_of_two(exponent.max(self.least_exponent) + 1 - self.precision)
    }

    /// Rounds a real number, given as its nearest `f64` and the sign of what that leaves out.
    #[inline]
    pub fn round(self, (value, error): (f64, f64), direction: Direction) -> f64 {
        let dropped = (1 << (53 - self.precision)) - 1;
        let normal = value.abs() >= self.tiny() && value.abs() <= self.max();
        if error == 0.0 && (value == 0.0 || normal && value.to_bits() & dropped == 0) {
            return value;
        }
        self.round_inexact(value, error, direction)
    }

    fn round_inexact(self, value: f64, error: f64, direction: Direction) -> f64 {
        let direction = match direction {
            Direction::Zero if value < 0.0 => Direction::Up,
            Direction::Zero => Direction::Down,
            other => other,
        };
        let nudged = if error > 0.0 { value.next_up() } else { value.next_down() };
        if self.precision == 53 {
            let moves = direction == Direction::Up && error > 0.0
                || direction == Direction::Down && error < 0.0;
            return if moves { nudged } else { value };
        }
        if !value.is_finite() {
            return value;
        }
        // Rounding to odd first keeps the second rounding from seeing a false tie.
        let value = if error != 0.0 && value.to_bits() & 1 == 0 { nudged } else { value };
        let rounded = if value.abs() >= self.tiny() {
            // Adding to the bits that are dropped carries into those that are kept.
            let (bits, last) = (value.to_bits(), 1 << (53 - self.precision));
            let carry = match direction {
                Direction::Nearest => last / 2 - u64::from(bits & last == 0),
                _ if (direction == Direction::Up) == (value > 0.0) => last - 1,
                _ => 0,
            };
            f64::from_bits((bits + carry) & !(last - 1))
        } else {
            let ulp = self.ulp(value);
            ulp * match direction {
                Direction::Down => (value / ulp).floor(),
                Direction::Up => (value / ulp).ceil(),
                Direction::Nearest | Direction::Zero => (value / ulp).round_ties_even(),
            }
        };
        let inward = if value < 0.0 { Direction::Up } else { Direction::Down };
        match rounded.abs() > self.max() {
            false => rounded,
            true if direction == inward => self.max().copysign(value),
            true => f64::INFINITY.copysign(value),
        }
    }

    /// How the oracle's own device rounds.
    pub fn direction(self) -> Direction {
        self.rounding.unwrap_or(Direction::Nearest)
    }

    /// What the oracle's own device makes of a result.
    #[inline]
    pub fn settle(self, value: f64) -> f64 {
        let value = self.own().round((value, 0.0), self.direction());
        let flushed = self.denormals == Denormals::Flushed && value.abs() < self.tiny();
        if flushed { 0f64.copysign(value) } else { value }
    }
}

/// The format of each float type.
#[derive(Clone, Debug)]
pub(crate) struct Formats([Format; 4]);

impl Default for Formats {
    fn default() -> Self {
        Self([Scalar::F16, Scalar::BF16, Scalar::F64, Scalar::F32].map(Format::plain))
    }
}

impl Formats {
    fn index(scalar: Scalar) -> usize {
        match scalar {
            Scalar::F16 => 0,
            Scalar::BF16 => 1,
            Scalar::F64 => 2,
            _ => 3,
        }
    }

    #[inline]
    pub fn get(&self, scalar: Scalar) -> Format {
        self.0[Self::index(scalar)]
    }

    /// The modes that are set.
    pub fn modes(&self) -> impl Iterator<Item = (FloatMode, Scalar)> {
        self.0.iter().flat_map(|format| {
            let modes = [
                (FloatMode::RoundNearest, format.rounding == Some(Direction::Nearest)),
                (FloatMode::RoundToZero, format.rounding == Some(Direction::Zero)),
                (FloatMode::PreserveSpecials, format.preserves),
                (FloatMode::PreserveDenormals, format.denormals == Denormals::Kept),
                (FloatMode::FlushDenormals, format.denormals == Denormals::Flushed),
            ];
            modes.into_iter().filter(|it| it.1).map(|it| (it.0, format.scalar))
        })
    }

    pub fn set(&mut self, mode: FloatMode, scalar: Scalar) {
        let format = &mut self.0[Self::index(scalar)];
        match mode {
            FloatMode::RoundNearest => format.rounding = Some(Direction::Nearest),
            FloatMode::RoundToZero => format.rounding = Some(Direction::Zero),
            FloatMode::PreserveSpecials => format.preserves = true,
            FloatMode::PreserveDenormals => format.denormals = Denormals::Kept,
            FloatMode::FlushDenormals => format.denormals = Denormals::Flushed,
        }
    }
}
