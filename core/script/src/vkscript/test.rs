//! The `[test]` section.
//!
//! A buffer is as large as any command needs it to be, and is bound to every dispatch. So the
//! section is read twice: once for the buffers, and once for what happens to them.

use std::collections::BTreeMap;

use warpcheck_ir::launch::{
    Binding, Buffer, BufferId, Descriptor, Element, Groups, Pipeline, Position, Relation, Slot,
    Step, SubgroupControl, Tolerance, View,
};

use super::types::Rules;
use super::{Dialect, statements};
use crate::draft::{Comparison, Draft};
use crate::error::{Error, Result};
use crate::layout::{Layout, Packing, store};
use crate::number::{self, Hex};
use crate::tokens::{Tokens, unexpected};

/// The tolerance of `~=` until a command sets another.
const DEFAULT_TOLERANCE: Tolerance = Tolerance::Absolute(0.01);
const MAX_PUSH_BYTES: usize = 1 << 16;

/// A slot, and an index into its descriptor array.
type Place = (Slot, u32);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Measure,
    Build,
}

struct Test<'d> {
    draft: &'d mut Draft,
    dialect: Dialect,
    pass: Pass,
    buffers: BTreeMap<Place, (Descriptor, BufferId)>,
    /// The size of the first type that each buffer is written or probed in.
    item_sizes: BTreeMap<Place, usize>,
    /// The sizes that were asked for, in items.
    counts: Vec<(Place, Descriptor, usize)>,
    /// The state that the next dispatch runs with.
    pipeline: Pipeline,
    tolerances: Vec<Tolerance>,
    push: Rules,
    ubo: Rules,
    ssbo: Rules,
}

pub(super) fn parse(
    sections: &[Tokens<'_>],
    dialect: Dialect,
    subgroup: SubgroupControl,
    draft: &mut Draft,
) -> Result {
    let mut buffers = BTreeMap::<Place, (Descriptor, BufferId)>::new();
    for pass in [Pass::Measure, Pass::Build] {
        let mut pipeline = Pipeline::new("pipeline", "main");
        pipeline.subgroup = subgroup;
        for (&(slot, index), &(descriptor, buffer)) in &buffers {
            let binding =
                pipeline.bindings.entry(slot).or_insert(Binding { descriptor, views: Vec::new() });
            if binding.views.len() != index as usize || binding.descriptor != descriptor {
                return Err(Error::invalid(format!(
                    "the array at {slot} has a gap or mixes kinds"
                )));
            }
            binding.views.push(View::whole(buffer));
        }
        let rules = |packing| Rules { packing, row_major: false };
        let mut test = Test {
            draft,
            dialect,
            pass,
            buffers,
            item_sizes: BTreeMap::new(),
            counts: Vec::new(),
            pipeline,
            tolerances: vec![DEFAULT_TOLERANCE],
            push: rules(Packing::Std430),
            ubo: rules(Packing::Std140),
            ssbo: rules(Packing::Std430),
        };
        for tokens in sections {
            statements(tokens.clone(), |first, tokens| test.command(first, tokens))?;
        }
        for (place, descriptor, count) in std::mem::take(&mut test.counts) {
            let size = test.item_sizes.get(&place).filter(|_| dialect == Dialect::Amber);
            test.buffer(place, descriptor, count * size.unwrap_or(&1))?;
        }
        buffers = test.buffers;
    }
    Ok(())
}

impl Test<'_> {
    fn command(&mut self, first: &str, tokens: &mut Tokens<'_>) -> Result {
        match first {
            "compute" if tokens.eat("entrypoint") => {
                self.pipeline.entry = tokens.word("a name")?.into()
            }
            "compute" => self.dispatch(tokens.groups()?)?,
            "ssbo" if tokens.eat("layout") => self.ssbo = Rules::parse(tokens, Packing::Std430)?,
            "push" if tokens.eat("layout") => self.push = Rules::parse(tokens, Packing::Std430)?,
            "ubo" if tokens.eat("layout") => self.ubo = Rules::parse(tokens, Packing::Std140)?,
            "ssbo" => self.buffer_command(tokens, Descriptor::Storage, self.ssbo)?,
            "ubo" => self.buffer_command(tokens, Descriptor::Uniform, self.ubo)?,
            "uniform" if tokens.eat("ubo") => {
                let place = place(tokens)?;
                let layout = self.ubo.item(tokens, self.dialect == Dialect::VkRunner)?;
                self.write(tokens, place, Descriptor::Uniform, &layout)?;
            }
            "uniform" | "push" => self.push_constants(tokens)?,
            "tolerance" => {
                let parse =
                    |word| number::tolerance(word).ok_or_else(|| unexpected(word, "a tolerance"));
                self.tolerances =
                    std::iter::from_fn(|| tokens.next()).map(parse).collect::<Result<_>>()?;
                if !matches!(self.tolerances.len(), 1 | 4) {
                    return Err(Error::invalid("`tolerance` takes one number or four"));
                }
            }
            "probe" if tokens.eat("ssbo") => self.probe(tokens)?,
            "probe" | "relative" | "draw" | "clear" | "patch" => {
                return Err(Error::unsupported(format!("`{first}` on a framebuffer")));
            }
            _ => return Err(unexpected(first, "a VkScript compute command")),
        }
        Ok(())
    }

    fn dispatch(&mut self, groups: [u32; 3]) -> Result {
        if self.draft.sources.is_empty() {
            return Err(Error::invalid("there is no [compute shader] to run"));
        }
        if self.pass == Pass::Measure {
            return Ok(());
        }
        let pipelines = &self.draft.launch.pipelines;
        let same = |it: &Pipeline| {
            (&it.entry, &it.push_constants) == (&self.pipeline.entry, &self.pipeline.push_constants)
        };
        let pipeline = match pipelines.last().filter(|(_, last)| same(last)) {
            Some((id, _)) => id,
            None => {
                self.pipeline.name = pipelines.next_key().to_string();
                let bindings = self.buffers.len() * size_of::<Binding>();
                self.draft.spend(self.pipeline.push_constants.len() + bindings)?;
                self.draft.launch.pipelines.push(self.pipeline.clone())
            }
        };
        self.draft.step(Step::Dispatch { pipeline, groups: Groups::Direct(groups) })
    }

    /// The buffer at `place`, grown to `length` bytes.
    fn buffer(&mut self, place: Place, descriptor: Descriptor, length: usize) -> Result<BufferId> {
        let (slot, buffers) = (place.0, &mut self.draft.launch.buffers);
        let &mut (known, id) = self.buffers.entry(place).or_insert_with(|| {
            let name = if place.1 == 0 { slot.to_string() } else { format!("{slot}:{}", place.1) };
            (descriptor, buffers.push(Buffer::new(name, Element::U32, Vec::new())))
        });
        if known != descriptor {
            return Err(Error::invalid(format!("{slot} is both an ssbo and a ubo")));
        }
        if let Some(more) = length.checked_sub(buffers[id].bytes.len()) {
            self.draft.spend(more)?;
            self.draft.launch.buffers[id].bytes.resize(length, 0);
        }
        Ok(id)
    }

    fn buffer_command(
        &mut self,
        tokens: &mut Tokens<'_>,
        descriptor: Descriptor,
        rules: Rules,
    ) -> Result {
        let place = place(tokens)?;
        if tokens.eat("subdata") {
            let layout = rules.item(tokens, true)?;
            return self.write(tokens, place, descriptor, &layout);
        }
        let count = tokens.u32("a size or `subdata`")? as usize;
        self.counts.push((place, descriptor, count));
        self.buffer(place, descriptor, count).map(drop)
    }

    fn write(
        &mut self,
        tokens: &mut Tokens<'_>,
        place: Place,
        descriptor: Descriptor,
        layout: &Layout,
    ) -> Result {
        self.item_sizes.entry(place).or_insert(layout.stride());
        let (offset, bytes) = self.data(tokens, layout)?;
        let buffer = self.buffer(place, descriptor, offset + bytes.len())?;
        let launch = &mut self.draft.launch;
        match self.pass {
            Pass::Measure => launch.buffers[buffer].element = layout.fields[0].1,
            Pass::Build if launch.steps.is_empty() && launch.expectations.is_empty() => {
                launch.buffers[buffer].bytes[offset..][..bytes.len()].copy_from_slice(&bytes);
            }
            Pass::Build => {
                self.draft
                    .step(Step::Write { at: Position { buffer, offset: offset as u32 }, bytes })?;
            }
        }
        Ok(())
    }

    fn push_constants(&mut self, tokens: &mut Tokens<'_>) -> Result {
        let layout = self.push.item(tokens, true)?;
        let (offset, bytes) = self.data(tokens, &layout)?;
        let (pushed, end) = (&mut self.pipeline.push_constants, offset + bytes.len());
        if end > MAX_PUSH_BYTES {
            return Err(Error::limit(format!(
                "push constants are over the limit of {MAX_PUSH_BYTES} bytes"
            )));
        }
        pushed.resize(pushed.len().max(end), 0);
        pushed[offset..end].copy_from_slice(&bytes);
        Ok(())
    }

    /// An offset, and the bytes of the values after it.
    fn data(&mut self, tokens: &mut Tokens<'_>, layout: &Layout) -> Result<(usize, Vec<u8>)> {
        let offset = tokens.u32("a byte offset")? as usize;
        let (mut bytes, mut count) = (Vec::new(), 0);
        while let Some(word) = tokens.next() {
            let field = layout.field(count);
            bytes.resize(bytes.len().max(field.0 + field.1.size()), 0);
            store(&mut bytes, field, number::bits(word, field.1, Hex::Bits)?);
            count += 1;
        }
        match layout.fields.len() {
            each if count > 0 && count % each == 0 => Ok((offset, bytes)),
            each => {
                Err(Error::invalid(format!("the type has {each} values, but there are {count}")))
            }
        }
    }

    fn probe(&mut self, tokens: &mut Tokens<'_>) -> Result {
        let layout = self.ssbo.item(tokens, true)?;
        let (place, offset) = (place(tokens)?, tokens.u32("a byte offset")?);
        self.item_sizes.entry(place).or_insert(layout.stride());
        let word = tokens.word("a comparison")?;
        let (relation, tolerances) = match word {
            "~=" if number::is_float(layout.fields[0].1) => (Relation::Equal, &self.tolerances[..]),
            "~=" => (Relation::Equal, &[][..]),
            _ => (word.parse().map_err(|_| unexpected(word, "a comparison such as =="))?, &[][..]),
        };
        if self.pass == Pass::Measure {
            while tokens.next().is_some() {}
            return Ok(());
        }
        let missing = || Error::invalid(format!("there is no buffer at {}", place.0));
        let &(_, buffer) = self.buffers.get(&place).ok_or_else(missing)?;
        let comparison = Comparison { relation, tolerances, hex: Hex::Bits };
        self.draft.expect_values(tokens, Position { buffer, offset }, &layout, &comparison)
    }
}

/// `binding`, `set:binding` or `set:binding:index`.
fn place(tokens: &mut Tokens<'_>) -> Result<Place> {
    let word = tokens.word("a binding")?;
    match word.split(':').map(number::unsigned).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[binding]) => Ok((Slot { set: 0, binding }, 0)),
        Some(&[set, binding]) => Ok((Slot { set, binding }, 0)),
        Some(&[set, binding, index]) => Ok((Slot { set, binding }, index)),
        _ => Err(unexpected(word, "a binding such as 0:1")),
    }
}
