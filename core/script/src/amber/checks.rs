//! Expectations in AmberScript. None is ever dropped or weakened.
//!
//! Amber reads a buffer's expectations in the buffer's one type. Where that is unsigned integers, a
//! check of floats becomes a range of bits. One that no range can express stands in a comment, which
//! warpcheck reads back.

use warpcheck_ir::launch::{BufferId, Check, Element, Launch, Position, Relation, Tolerance};
use warpcheck_ir::{EntityRef, PrimaryMap};

use super::{COMPARATORS, DOUBLE_SLACK, Parser};
use crate::error::{Error, Result};
use crate::number::{self, Hex, decimal, elements};
use crate::text::{PER_LINE, Text};
use crate::tokens::unexpected;

/// It is followed by a buffer, a byte offset, a type, a relation, a value's bits and any tolerance.
pub(crate) const COMMENT: &str = "# warpcheck expects: ";

/// An expected value as Amber reads it, if it can.
pub(super) fn expected(element: Element, bits: u64) -> Option<String> {
    match element.float(bits) {
        Some(float) if float.is_nan() => Some("nan".into()),
        Some(_) => decimal(element, bits),
        None => Some(super::write::value(element, bits)),
    }
}

/// What is asked of each value of a check.
#[derive(Clone, Copy)]
struct Claim {
    element: Element,
    relation: Relation,
    tolerance: Option<Tolerance>,
}

/// Writes the expectations of a launch.
pub(super) struct Checks<'a> {
    launch: &'a Launch,
    names: &'a [String],
    types: &'a PrimaryMap<BufferId, Element>,
    pub text: Text,
    /// The first check that only warpcheck will make.
    pub beyond_amber: Option<Error>,
}

impl<'a> Checks<'a> {
    /// Goes on with `text`, for buffers that are written with these `names` and `types`.
    pub fn new(
        launch: &'a Launch,
        names: &'a [String],
        types: &'a PrimaryMap<BufferId, Element>,
        text: Text,
    ) -> Self {
        Self { launch, names, types, text, beyond_amber: None }
    }

    pub fn write(&mut self) -> Result {
        let (names, mut expectations) = (self.names, self.launch.expectations.iter().peekable());
        while let Some(expectation) = expectations.next() {
            match expectation.check {
                Check::Same { actual, expected } => {
                    let [actual, expected] = [actual, expected].map(|it| &names[it.index()]);
                    self.text.line(format!("EXPECT {actual} EQ_BUFFER {expected}"));
                }
                Check::Close { actual, expected, limit } => {
                    let element = self.launch.buffers[actual].element;
                    if self.types[actual] != element {
                        let what = format!(
                            "AmberScript cannot hold `{}` as {element}",
                            names[actual.index()]
                        );
                        return Err(Error::unsupported(format!("{what}, as RMSE_BUFFER needs")));
                    }
                    let [actual, expected] = [actual, expected].map(|it| &names[it.index()]);
                    self.text
                        .line(format!("EXPECT {actual} RMSE_BUFFER {expected} TOLERANCE {limit}"));
                }
                Check::Values { at, element, relation, tolerance, ref values } => {
                    let claim = Claim { element, relation, tolerance };
                    if self.types[at.buffer] == element {
                        self.values(at, claim, values);
                        continue;
                    }
                    let highs = expectations
                        .peek()
                        .and_then(|it| upper_limits(&expectation.check, &it.check));
                    expectations.next_if(|_| highs.is_some());
                    self.retyped(at, claim, values, highs);
                    self.beyond_amber.iter_mut().for_each(|error| {
                        error.line = error.line.or(expectation.line.map(u32::from));
                    });
                }
            }
        }
        Ok(())
    }

    /// Expects `values` in the type of their buffer.
    fn values(&mut self, mut at: Position, claim: Claim, mut values: &[u64]) {
        let (Claim { element, relation, tolerance }, buffer) =
            (claim, &self.launch.buffers[at.buffer]);
        let format = buffer.image.map(|it| it.format).filter(|it| it.element() == element);
        while let [first, rest @ ..] = values
            && format.is_some_and(|it| !at.offset.is_multiple_of(it.bytes()))
        {
            self.comment(
                at,
                claim,
                *first,
                "a check must start at a whole texel; write a .wir file",
            );
            (at.offset, values) = (at.offset + element.size() as u32, rest);
        }
        let comparator = COMPARATORS.iter().find(|it| it.1 == relation).expect("each has a name").0;
        let tolerance = match (relation, tolerance, element) {
            (Relation::Equal, Some(DOUBLE_SLACK), Element::F64) => String::new(),
            (Relation::Equal, Some(it), _) => format!("TOLERANCE {} ", number::show_tolerance(it)),
            (Relation::Equal, None, Element::F64) => "TOLERANCE 0 ".into(),
            _ => String::new(),
        };
        for (row, values) in values.chunks(PER_LINE).enumerate() {
            let name = &self.names[at.buffer.index()];
            let offset = at.offset as usize + row * PER_LINE * element.size();
            let word = |&bits| expected(element, bits).expect("the type was chosen for its values");
            let values = values.iter().map(word).collect::<Vec<_>>().join(" ");
            self.text.line(format!("EXPECT {name} IDX {offset} {tolerance}{comparator} {values}"));
        }
    }

    /// Expects `values` in a buffer of unsigned integers. With `highs`, they are lower limits.
    fn retyped(&mut self, start: Position, claim: Claim, values: &[u64], highs: Option<&[u64]>) {
        let (Claim { element, relation, tolerance }, written) = (claim, self.types[start.buffer]);
        let raw = |relation| Claim { element: written, relation, tolerance: None };
        // Zero and NaN each have more than one form.
        let one_form = |bits| element.float(bits).is_none_or(|it| it != 0.0 && !it.is_nan());
        let exact = |bits| relation == Relation::Equal && tolerance.is_none() && one_form(bits);
        let mut index = 0;
        for run in values.chunk_by(|&a, &b| exact(a) && exact(b)) {
            let at = Position { offset: start.offset + (index * element.size()) as u32, ..start };
            let high = highs.map(|highs| highs[index]);
            let range = bit_range(claim, run[0], high).filter(|_| written.size() == element.size());
            if exact(run[0]) {
                let mut bytes = Vec::new();
                run.iter().for_each(|&bits| element.push(&mut bytes, bits));
                self.values(
                    at,
                    raw(Relation::Equal),
                    &elements(written, &bytes).collect::<Vec<_>>(),
                );
            } else if let Some([least, most]) = range {
                self.values(at, raw(Relation::GreaterOrEqual), &[least]);
                self.values(at, raw(Relation::LessOrEqual), &[most]);
            } else {
                let why =
                    "that type cannot hold all of the buffer; write a .shader_test or .wir file";
                self.comment(at, claim, run[0], why);
                let below = Claim { relation: Relation::LessOrEqual, ..claim };
                high.into_iter().for_each(|high| self.comment(at, below, high, why));
            }
            index += run.len();
        }
    }

    fn comment(&mut self, at: Position, claim: Claim, bits: u64, why: &str) {
        let Claim { element, relation, tolerance } = claim;
        let (name, offset, value) = (&self.names[at.buffer.index()], at.offset, element.show(bits));
        let within =
            tolerance.map(|it| format!(" {}", number::show_tolerance(it))).unwrap_or_default();
        self.text.line(format!(
            "{COMMENT}{name} {offset} {element} {relation} {bits:#x}{within} # {value}"
        ));
        self.beyond_amber.get_or_insert_with(|| {
            Error::unsupported(format!(
                "Amber cannot check `{name}` at byte {offset} as {element} {relation} {value}, since \
                 {why}"
            ))
        });
    }
}

/// The values of `second`, if they are upper limits for the elements that `first` limits from below.
fn upper_limits<'a>(first: &Check, second: &'a Check) -> Option<&'a [u64]> {
    let place = |check: &Check, wanted| match check {
        Check::Values { at, element, relation, values, .. } if *relation == wanted => {
            Some((*at, *element, values.len()))
        }
        _ => None,
    };
    let alike = place(first, Relation::GreaterOrEqual)? == place(second, Relation::LessOrEqual)?;
    match second {
        Check::Values { values, .. } if alike => Some(values),
        _ => None,
    }
}

/// The least and greatest bits of the floats that a check admits, if they all have one sign.
fn bit_range(claim: Claim, bits: u64, high: Option<u64>) -> Option<[u64; 2]> {
    let (element, value) = (claim.element, claim.element.float(bits)?);
    if let Some(high) = high {
        return match (value, element.float(high)?) {
            (low, top) if 0.0 < low && low <= top => Some([bits, high]),
            (low, top) if low <= top && top < 0.0 => Some([high, bits]),
            _ => None,
        };
    }
    let slack = match claim.tolerance.filter(|_| claim.relation == Relation::Equal)? {
        Tolerance::Absolute(amount) => amount,
        Tolerance::Percent(amount) => amount / 100.0 * value.abs(),
    };
    let bound = |magnitude: f64| number::float_bits(element, magnitude.copysign(value));
    (value.is_finite() && slack < value.abs())
        .then(|| [bound(value.abs() - slack), bound(value.abs() + slack)])
}

impl Parser<'_> {
    /// Reads what follows [`COMMENT`]. The check holds at the end of the script.
    pub(super) fn typed_check(&mut self) -> Result {
        let buffer = *self.buffers.named(&mut self.tokens)?;
        let at = Position { buffer, offset: self.tokens.u32("a byte offset")? };
        let word = self.tokens.word("a type")?;
        let element = word.parse().map_err(|_| unexpected(word, "a type such as f32"))?;
        let word = self.tokens.word("a relation")?;
        let relation = word.parse().map_err(|_| unexpected(word, "a relation such as =="))?;
        let values = vec![number::bits(self.tokens.word("a value")?, element, Hex::Bits)?];
        let tolerance =
            |word| number::tolerance(word).ok_or_else(|| unexpected(word, "a tolerance"));
        let tolerance = self.tokens.next().map(tolerance).transpose()?;
        self.tokens.end()?;
        self.draft
            .expect(Check::Values { at, element, relation, tolerance, values }, self.tokens.line())
    }
}
