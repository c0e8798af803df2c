//! Evaluates a launch's expectations on the buffers that a run left.
//!
//! Floats are compared as numbers: the two zeros are equal, and so are any two NaNs.

use std::cmp::Ordering;
use std::fmt;
use std::num::NonZeroU32;

use super::{BufferId, Check, Contents, Element, Launch, Position, Relation, Tolerance};

/// An expectation that does not hold. It prints as its first wrong value beside the right one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unmet {
    /// Its index in [`Launch::expectations`].
    pub index: usize,
    /// Its line in the file that it came from.
    pub line: Option<NonZeroU32>,
    /// The first wrong element.
    pub at: Position,
    /// The name of that element's buffer.
    pub buffer: String,
    /// What should be there.
    pub expected: String,
    /// What is there.
    pub actual: String,
    /// How many of the expectation's elements are wrong.
    pub wrong: usize,
}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        let Self { buffer, at, expected, actual, .. } = self;
        write!(f, "`{buffer}` at byte {}: expected {expected}, got {actual}", at.offset)?;
        match self.wrong {
            0 | 1 => Ok(()),
            wrong => write!(f, " ({wrong} values differ)"),
        }
    }
}

/// The first wrong element of one check.
struct Miss {
    offset: usize,
    expected: String,
    actual: String,
    wrong: usize,
}

impl Launch {
    /// The expectations that `contents` fail, in order. Bytes that `contents` lacks count as wrong.
    pub fn unmet(&self, contents: &Contents) -> Vec<Unmet> {
        let unmet = |(index, expectation): (usize, &super::Expectation)| {
            let (buffer, miss) = self.miss(&expectation.check, contents)?;
            Some(Unmet {
                index,
                line: expectation.line,
                at: Position { buffer, offset: miss.offset as u32 },
                buffer: self.buffers.get(buffer).map_or(buffer.to_string(), |it| it.name.clone()),
                expected: miss.expected,
                actual: miss.actual,
                wrong: miss.wrong,
            })
        };
        self.expectations.iter().enumerate().filter_map(unmet).collect()
    }

    fn miss(&self, check: &Check, contents: &Contents) -> Option<(BufferId, Miss)> {
        let bytes = |buffer| contents.get(buffer).map_or(&[][..], Vec::as_slice);
        let element = |buffer| self.buffers.get(buffer).map_or(Element::U8, |it| it.element);
        match *check {
            Check::Values { at, element, relation, tolerance, ref values } => {
                let wanted = Wanted { element, relation, tolerance };
                Some((at.buffer, wanted.miss(bytes(at.buffer), at.offset as usize, values)?))
            }
            Check::Same { actual, expected } => {
                Some((actual, difference(element(actual), bytes(actual), bytes(expected))?))
            }
            Check::Close { actual, expected, limit } => {
                let error = root_mean_square(element(actual), bytes(actual), bytes(expected));
                let expected = format!("a root mean square error of at most {limit}");
                let miss = Miss { offset: 0, expected, actual: error.to_string(), wrong: 1 };
                (error.is_nan() || error > limit).then_some((actual, miss))
            }
        }
    }
}

struct Wanted {
    element: Element,
    relation: Relation,
    tolerance: Option<Tolerance>,
}

impl Wanted {
    fn miss(&self, bytes: &[u8], start: usize, values: &[u64]) -> Option<Miss> {
        let element = self.element;
        let mut misses = values.iter().enumerate().filter_map(|(index, &expected)| {
            let offset = start + index * element.size();
            let actual = element.read(bytes, offset);
            let holds = actual.is_some_and(|actual| self.holds(actual, expected));
            (!holds).then_some((offset, expected, actual))
        });
        let (offset, expected, actual) = misses.next()?;
        let value = element.show(expected);
        let expected = match (self.relation, self.tolerance) {
            (Relation::Equal, None) => value,
            (Relation::Equal, Some(Tolerance::Absolute(by))) => format!("{value} within {by}"),
            (Relation::Equal, Some(Tolerance::Percent(by))) => format!("{value} within {by}%"),
            (relation, _) => format!("{relation} {value}"),
        };
        Some(Miss { offset, expected, actual: show(element, actual), wrong: 1 + misses.count() })
    }

    fn holds(&self, actual: u64, expected: u64) -> bool {
        let element = self.element;
        let (a, b) = (number(element, actual), number(element, expected));
        let order = match (element.integer(actual), element.integer(expected)) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            _ if a.is_nan() && b.is_nan() => Some(Ordering::Equal),
            _ => a.partial_cmp(&b),
        };
        let near = |tolerance| match tolerance {
            Tolerance::Absolute(by) => (a - b).abs() <= by,
            Tolerance::Percent(by) => b.is_finite() && (a - b).abs() <= by / 100.0 * b.abs(),
        };
        let is = |test: fn(Ordering) -> bool| order.is_some_and(test);
        match self.relation {
            Relation::Equal => is(Ordering::is_eq) || self.tolerance.is_some_and(near),
            Relation::NotEqual => !is(Ordering::is_eq),
            Relation::Less => is(Ordering::is_lt),
            Relation::LessOrEqual => is(Ordering::is_le),
            Relation::Greater => is(Ordering::is_gt),
            Relation::GreaterOrEqual => is(Ordering::is_ge),
        }
    }
}

fn number(element: Element, bits: u64) -> f64 {
    element.float(bits).or(element.integer(bits).map(|integer| integer as f64)).unwrap_or(f64::NAN)
}

fn show(element: Element, bits: Option<u64>) -> String {
    bits.map_or("nothing".into(), |bits| element.show(bits))
}

fn difference(element: Element, actual: &[u8], expected: &[u8]) -> Option<Miss> {
    let length = actual.len().max(expected.len());
    let element = if length.is_multiple_of(element.size()) { element } else { Element::U8 };
    let mut misses = (0..length)
        .step_by(element.size())
        .map(|offset| (offset, element.read(actual, offset), element.read(expected, offset)))
        .filter(|(_, actual, expected)| actual != expected);
    let (offset, actual, expected) = misses.next()?;
    let (expected, actual) = (show(element, expected), show(element, actual));
    Some(Miss { offset, expected, actual, wrong: 1 + misses.count() })
}

fn root_mean_square(element: Element, actual: &[u8], expected: &[u8]) -> f64 {
    let count = actual.len().max(expected.len()) / element.size();
    let at = |bytes, index: usize| {
        element.read(bytes, index * element.size()).map_or(f64::NAN, |bits| number(element, bits))
    };
    let sum: f64 = (0..count).map(|index| (at(actual, index) - at(expected, index)).powi(2)).sum();
    (sum / count.max(1) as f64).sqrt()
}
