//! The ways in which text may say one thing.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::Dialect;

/// A kind of syntax that plain text does without. None changes what a program computes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Habit {
    /// Variables, fields and buffers hold signed integers.
    Signed,
    /// `x += y` and `x++`.
    Compound,
    /// Operands and indexes with side effects, where the language fixes their order.
    Effects,
    /// `&&` and `||` for an `if`, and with an effect in the operand that must not be evaluated.
    ShortCircuit,
    /// `c ? a : b` for an `if`.
    Ternary,
    /// `(t = a, t)`, and several assignments in one statement.
    Comma,
    /// Results come back through `inout`, `out` or pointer parameters. WGSL also names places by pointers.
    Inout,
    /// Swizzles on both sides of an assignment, swizzles of swizzles, and `rgba`.
    Swizzles,
    /// Nested and inferred constructors, initialiser lists, and casts to a value's own type.
    Constructors,
    /// Conversions, suffixes and splats are left to the language.
    Implicit,
    /// Literals become named constants, which are computed.
    Constants,
    /// Globals get their first value from an expression or a call.
    Initialisers,
    /// A name hides one of an outer scope.
    Shadowing,
    /// `do`, `for (;;)`, `continuing`, `break if`, and counted loops with `while`.
    Loops,
    /// `default` among the cases, shared clauses, and chains of `if`.
    Switches,
    /// No parentheses that C's precedence does not need.
    Precedence,
}

impl Habit {
    /// Whether `dialect` has any of it.
    pub fn is_in(self, dialect: Dialect) -> bool {
        match self {
            Self::Ternary | Self::Comma | Self::Precedence => dialect != Dialect::Wgsl,
            // Before its version of 2021, HLSL evaluates every operand.
            Self::ShortCircuit => dialect != Dialect::Hlsl,
            _ => true,
        }
    }
}

/// The habits of a text. By default it has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Syntax {
    /// Settles where each habit shows.
    pub seed: u64,
    /// What it does besides the plain.
    pub habits: BTreeSet<Habit>,
}

/// The finaliser of SplitMix64. Findings store the seed, so no library's hash will do.
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

impl Syntax {
    /// Some of the habits of `dialect`: few for one seed and most for another.
    pub fn drawn(seed: u64, dialect: Dialect) -> Self {
        let percent = [15, 40, 40, 75][mix(seed) as usize % 4];
        let is_drawn =
            |habit: &Habit| habit.is_in(dialect) && mix(mix(!seed) ^ *habit as u64) % 100 < percent;
        Self { seed, habits: Habit::VARIANTS.iter().copied().filter(is_drawn).collect() }
    }

    /// The same with no habit, and then without each in turn.
    pub fn simplifications(&self) -> Vec<Self> {
        let without = |habit| Self { seed: self.seed, habits: &self.habits - &[habit].into() };
        let plain = (self.habits.len() > 1).then(Self::default);
        plain.into_iter().chain(self.habits.iter().copied().map(without)).collect()
    }

    /// Which of `ways` the `habit` takes at a `site`, if it shows there. A site is named by what stands there
    /// and not by where, so a choice outlasts the reduction of the code around it.
    pub(super) fn way(&self, habit: Habit, site: &str, ways: u64) -> Option<u64> {
        self.habits.contains(&habit).then_some(())?;
        let roll =
            site.bytes().fold(mix(self.seed ^ habit as u64), |all, it| mix(all ^ u64::from(it)));
        (roll % 100 < 70).then_some((roll >> 32) % ways)
    }

    pub(super) fn shows(&self, habit: Habit, site: &str) -> bool {
        self.way(habit, site, 1).is_some()
    }
}

impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let habits: Vec<_> = self.habits.iter().map(Habit::to_string).collect();
        match habits.is_empty() {
            true => f.write_str("plain"),
            false => write!(f, "{} (seed {})", habits.join(", "), self.seed),
        }
    }
}
