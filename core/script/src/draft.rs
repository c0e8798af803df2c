//! The launch that a reader builds, statement by statement, within the limits.
//!
//! A launch's expectations hold at its end. When a step is about to change a buffer that an earlier
//! expectation looks at, the buffer is copied first and the expectation moved to the copy.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::path::PathBuf;

use half::f16;
use warpcheck_ir::PrimaryMap;
use warpcheck_ir::launch::{
    Buffer, BufferId, Check, Element, Expectation, Launch, Position, Relation, Step, Tolerance,
};
use warpcheck_ir::spirv::SpirvCase;

use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::number::{self, Hex};
use crate::source::Source;
use crate::tokens::Tokens;
use crate::{Limits, Script, requirement};

/// Each costs a run of an outside tool.
const MAX_SHADERS: usize = 256;

pub(crate) struct Draft {
    pub launch: Launch,
    pub sources: Vec<Source>,
    /// The files that the script names.
    pub files: Vec<PathBuf>,
    pub limits: Limits,
    pub last_line: u32,
    /// The buffers that any dispatch may reach by an address.
    pub addressed: BTreeSet<BufferId>,
    spent: u64,
    /// The expectations that look at each buffer as it is now.
    watchers: BTreeMap<BufferId, Vec<usize>>,
}

/// How the values of one statement are compared.
pub(crate) struct Comparison<'a> {
    pub relation: Relation,
    /// None, one for all values, or one for each row.
    pub tolerances: &'a [Tolerance],
    pub hex: Hex,
}

impl Draft {
    pub fn new(text: &str, limits: &Limits) -> Self {
        let mut launch = Launch::default();
        launch.requires.extend(requirement::in_comments(text));
        Self {
            launch,
            sources: Vec::new(),
            files: Vec::new(),
            limits: *limits,
            last_line: 1,
            addressed: BTreeSet::new(),
            spent: 0,
            watchers: BTreeMap::new(),
        }
    }

    /// Counts `bytes` against the limit, before they are allocated.
    pub fn spend(&mut self, bytes: usize) -> Result {
        self.spent = self.spent.saturating_add(bytes as u64);
        match self.limits.buffer_bytes.min(u32::MAX.into()) {
            limit if self.spent <= limit => Ok(()),
            limit => Err(Error::limit(format!("the buffers are over the limit of {limit} bytes"))),
        }
    }

    pub fn step(&mut self, step: Step) -> Result {
        if self.launch.steps.len() >= self.limits.steps {
            let limit = self.limits.steps;
            return Err(Error::limit(format!("the script is over the limit of {limit} commands")));
        }
        let changed = match step {
            Step::Write { at, .. } => vec![at.buffer],
            Step::Copy { to, .. } => vec![to],
            Step::Dispatch { pipeline, .. } => (self.launch.pipelines[pipeline].bindings.values())
                .filter(|binding| binding.descriptor.is_writable())
                .flat_map(|binding| binding.views.iter().map(|view| view.buffer))
                .chain(self.addressed.iter().copied())
                .collect(),
        };
        changed.into_iter().try_for_each(|buffer| self.snapshot(buffer))?;
        self.launch.steps.push(step);
        Ok(())
    }

    fn snapshot(&mut self, buffer: BufferId) -> Result {
        let Some(watchers) = self.watchers.remove(&buffer) else { return Ok(()) };
        let length = self.launch.buffers[buffer].bytes.len();
        self.spend(length)?;
        let Launch { buffers, steps, expectations, .. } = &mut self.launch;
        let name = format!("{}@{}", buffers[buffer].name, steps.len());
        let copy = buffers.push(Buffer::new(name, buffers[buffer].element, vec![0; length]));
        steps.push(Step::Copy { from: buffer, to: copy });
        for index in watchers {
            let watched = expectations[index].check.buffers_mut();
            watched.into_iter().filter(|it| **it == buffer).for_each(|it| *it = copy);
        }
        Ok(())
    }

    pub fn expect(&mut self, mut check: Check, line: u32) -> Result {
        self.spend(size_of::<Expectation>())?;
        for buffer in check.buffers_mut() {
            self.watchers.entry(*buffer).or_default().push(self.launch.expectations.len());
        }
        let mut expectation = Expectation::new(check);
        expectation.line = NonZeroU32::new(line);
        self.launch.expectations.push(expectation);
        Ok(())
    }

    /// Expects the values in the rest of the statement, laid out from `start`.
    pub fn expect_values(
        &mut self,
        tokens: &mut Tokens<'_>,
        start: Position,
        layout: &Layout,
        comparison: &Comparison<'_>,
    ) -> Result {
        let line = tokens.line();
        let mut next = Some(tokens.word("the expected values")?);
        let mut index = 0;
        while let Some(word) = next {
            let (offset, element) = layout.field(index);
            let (offset, buffer) =
                (start.offset as usize + offset, &self.launch.buffers[start.buffer]);
            if offset + element.size() > buffer.bytes.len() {
                let (name, length) = (&buffer.name, buffer.bytes.len());
                let problem = format!("byte {offset} is past the {length} bytes of `{name}`");
                return Err(Error::invalid(problem));
            }
            let at = Position { offset: offset as u32, ..start };
            let tolerances = comparison.tolerances;
            let tolerance = tolerances.get(index % layout.rows).or(tolerances.first()).copied();
            let tolerance = tolerance.filter(|it| *it != Tolerance::Absolute(0.0));
            if let Some([low, high]) = half_range(word, element, tolerance) {
                self.expect_value(at, element, Relation::GreaterOrEqual, None, low, line)?;
                self.expect_value(at, element, Relation::LessOrEqual, None, high, line)?;
            } else {
                let bits = number::bits(word, element, comparison.hex)?;
                self.expect_value(at, element, comparison.relation, tolerance, bits, line)?;
            }
            (next, index) = (tokens.next(), index + 1);
        }
        Ok(())
    }

    /// Expects one value, as part of the last expectation if it continues that.
    fn expect_value(
        &mut self,
        position: Position,
        element: Element,
        relation: Relation,
        tolerance: Option<Tolerance>,
        bits: u64,
        line: u32,
    ) -> Result {
        self.spend(size_of::<u64>())?;
        let last =
            self.launch.expectations.last_mut().filter(|it| it.line == NonZeroU32::new(line));
        if let Some(Check::Values { at, element: e, relation: r, tolerance: t, values }) =
            last.map(|last| &mut last.check)
            && (at.buffer, *e, *r, *t) == (position.buffer, element, relation, tolerance)
            && at.offset as usize + values.len() * element.size() == position.offset as usize
        {
            values.push(bits);
            return Ok(());
        }
        self.expect(
            Check::Values { at: position, element, relation, tolerance, values: vec![bits] },
            line,
        )
    }

    /// Compiles the shaders, which is left to the end because it is slow.
    pub fn finish(self) -> Result<Script> {
        let Self { launch, sources, files, last_line, .. } = self;
        if launch.steps.is_empty() && launch.expectations.is_empty() {
            return Err(Error::invalid("the script ends without running anything").at(last_line));
        }
        if sources.len() > MAX_SHADERS {
            return Err(Error::limit(format!(
                "the script is over the limit of {MAX_SHADERS} shaders"
            )));
        }
        launch.check().map_err(|error| Error::invalid(error.to_string()))?;
        let floor = requirement::version_floor(&launch.requires);
        let mut script = Script { case: SpirvCase::default(), origins: PrimaryMap::new(), files };
        for source in &sources {
            let (module, origin) = source.compile(floor)?;
            script.case.shaders.push(module);
            script.origins.push(origin);
        }
        script.case.launch = launch;
        Ok(script)
    }
}

/// The least and greatest 16-bit floats within `tolerance` of `word`, if `word` is not one itself.
/// Rounding it instead would move the range by as much as such tolerances usually are.
fn half_range(word: &str, element: Element, tolerance: Option<Tolerance>) -> Option<[u64; 2]> {
    let value = word.parse::<f64>().ok().filter(|it| element == Element::F16 && it.is_finite())?;
    let value = f64::from(value as f32);
    let slack = match tolerance.filter(|_| f16::from_f64(value).to_f64() != value)? {
        Tolerance::Absolute(amount) => amount,
        Tolerance::Percent(amount) => amount / 100.0 * value.abs(),
    };
    // `inward` is the sign of the way from the bound into the range.
    let inside = |bound: f64, inward: f64| {
        let nearest = f16::from_f64(bound);
        let bits = u64::from(nearest.to_bits());
        match (nearest.to_f64() - bound) * inward < 0.0 {
            false => bits,
            true if nearest.is_sign_positive() == (inward > 0.0) => bits + 1,
            true => bits.saturating_sub(1),
        }
    };
    Some([inside(value - slack, 1.0), inside(value + slack, -1.0)])
}
