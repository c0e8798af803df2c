//! Edits of a launch, the same for IR and for SPIR-V.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use warpcheck_ir::image::{Image, Sampler};
use warpcheck_ir::launch::{
    Buffer, BufferId, Groups, Launch, Pipeline, PipelineId, Requirement, Slot, Step,
    SubgroupControl,
};

/// A change that makes a launch smaller or plainer.
#[derive(Clone, Debug)]
pub(super) enum Edit {
    DropStep(usize),
    Groups(usize, [u32; 3]),
    Truncate(BufferId, usize),
    /// Keeps the texels of an image that this one has.
    Crop(BufferId, Image),
    PlainSampler(PipelineId, Slot),
    Unlink(BufferId, u32),
    Zero(BufferId, Range<usize>),
    Word(BufferId, usize, u32),
    AnySubgroups(PipelineId),
    Unspecialize(PipelineId),
    Unrequire(Requirement),
}

/// Inputs are zeroed in at most this many pieces, since each piece may cost a run of the target.
const PIECES: usize = 8;

pub(super) fn apply<'a>(launch: &mut Launch, edits: impl IntoIterator<Item = &'a Edit>) {
    let mut dropped = BTreeSet::new();
    for edit in edits {
        match *edit {
            Edit::DropStep(step) => _ = dropped.insert(step),
            Edit::Groups(step, count) => {
                if let Step::Dispatch { groups, .. } = &mut launch.steps[step] {
                    *groups = Groups::Direct(count);
                }
            }
            Edit::Truncate(buffer, length) => {
                let buffer = &mut launch.buffers[buffer];
                buffer.bytes.truncate(length);
                buffer.addresses.retain(|&at, _| at as usize + 8 <= length);
                if let Some(range) = &mut buffer.compared {
                    *range = range.start.min(length as u32)..range.end.min(length as u32);
                }
            }
            Edit::Zero(buffer, ref range) => launch.buffers[buffer].bytes[range.clone()].fill(0),
            Edit::Word(buffer, at, word) => {
                launch.buffers[buffer].bytes[at..at + 4].copy_from_slice(&word.to_le_bytes());
            }
            Edit::Crop(buffer, image) => crop(&mut launch.buffers[buffer], image),
            Edit::PlainSampler(id, slot) => launch.pipelines[id]
                .samplers
                .get_mut(&slot)
                .into_iter()
                .for_each(|all| all.fill(Sampler::default())),
            Edit::Unlink(buffer, at) => _ = launch.buffers[buffer].addresses.remove(&at),
            Edit::AnySubgroups(id) => launch.pipelines[id].subgroup = SubgroupControl::default(),
            Edit::Unspecialize(id) => launch.pipelines[id].specialization.clear(),
            Edit::Unrequire(ref requirement) => _ = launch.requires.remove(requirement),
        }
    }
    // A compiler can fail on code that never runs, but nothing is left to guide its reduction then.
    let is_dispatch = |&step: &usize| matches!(launch.steps[step], Step::Dispatch { .. });
    let dispatches: Vec<usize> = (0..launch.steps.len()).filter(is_dispatch).collect();
    if let Some(first) =
        dispatches.first().filter(|_| dispatches.iter().all(|it| dropped.contains(it)))
    {
        dropped.remove(first);
    }
    dropped.into_iter().rev().for_each(|step| drop(launch.steps.remove(step)));
}

fn crop(buffer: &mut Buffer, smaller: Image) {
    let Some(image) = buffer.image.replace(smaller) else { return };
    let (texel, mut bytes) = (image.format.bytes() as usize, Vec::new());
    for level in 0..smaller.levels {
        let ([width, height, depth], [kept, rows, slices]) =
            (image.extent(level), smaller.extent(level));
        let slices = (0..smaller.layers)
            .flat_map(|layer| (0..slices).map(move |slice| layer * depth + slice));
        for row in slices.flat_map(|slice| (0..rows).map(move |row| slice * height + row)) {
            let start = image.offset(level) as usize + (row * width) as usize * texel;
            bytes.extend(&buffer.bytes[start..][..kept as usize * texel]);
        }
    }
    (buffer.bytes, buffer.compared) = (bytes, None);
}

/// Images that are smaller than `image` in one way, smallest first.
fn smaller_images(image: Image) -> Vec<Image> {
    let sized = |size| {
        let image = Image { size, ..image };
        Image { levels: image.levels.min(image.most_levels()), ..image }
    };
    let plain = Image::new(image.dim, image.format, [1; 3]);
    let mut all =
        vec![plain, Image { levels: 1, ..image }, Image { layers: plain.layers, ..image }];
    for side in (0..u32::BITS)
        .map(|power| 1 << power)
        .take_while(|&side| image.size.iter().any(|&it| side < it))
    {
        all.push(sized(image.size.map(|it| it.min(side))));
    }
    all.extend(halvings(image.size).map(sized));
    all.retain(|it| *it != image && it.check().is_ok());
    all
}

/// Steps, and what pipelines ask for.
pub(super) fn extras(launch: &Launch) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    if launch.steps.len() > 1 {
        edits.extend((0..launch.steps.len()).map(Edit::DropStep));
    }
    for (id, pipeline) in &launch.pipelines {
        let controls = pipeline.subgroup != SubgroupControl::default();
        edits.extend(controls.then_some(Edit::AnySubgroups(id)));
        edits.extend(special_samplers(pipeline).map(|slot| Edit::PlainSampler(id, slot)));
        edits.extend((!pipeline.specialization.is_empty()).then_some(Edit::Unspecialize(id)));
    }
    for (id, buffer) in &launch.buffers {
        edits.extend(buffer.addresses.keys().map(|&at| Edit::Unlink(id, at)));
    }
    edits.extend(launch.requires.iter().cloned().map(Edit::Unrequire));
    edits
}

fn special_samplers(pipeline: &Pipeline) -> impl Iterator<Item = Slot> {
    let special =
        pipeline.samplers.iter().filter(|(_, all)| all.iter().any(|&it| it != Sampler::default()));
    special.map(|(&slot, _)| slot)
}

/// Fewer workgroups for each dispatch, fewest first.
pub(super) fn fewer_groups(launch: &Launch) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (index, step) in launch.steps.iter().enumerate() {
        if let Step::Dispatch { groups, .. } = *step {
            edits.push(Edit::Groups(index, [1; 3]));
            if let Groups::Direct(count) = groups {
                edits.extend(halvings(count).map(|count| Edit::Groups(index, count)));
            }
        }
    }
    edits
}

/// `extent` with each axis in turn halved.
pub(super) fn halvings(extent: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..3).filter(move |&axis| extent[axis] > 1).map(move |axis| {
        let mut half = extent;
        half[axis] = half[axis].div_ceil(2);
        half
    })
}

/// Smaller buffers and images, smallest first. The oracle rejects those that are too short for nothing.
pub(super) fn truncations(launch: &Launch) -> Vec<Edit> {
    let shorter = launch.buffers.iter().flat_map(|(id, buffer)| match buffer.image {
        Some(image) => {
            Vec::from_iter(smaller_images(image).into_iter().map(|it| Edit::Crop(id, it)))
        }
        None => {
            let lengths = (2..32).map(|power| 1 << power);
            let lengths = lengths.take_while(|&length| length < buffer.bytes.len());
            lengths.map(|length| Edit::Truncate(id, length)).collect()
        }
    });
    shorter.collect()
}

/// The pieces of buffers that are not zero yet.
pub(super) fn zeroings(launch: &Launch) -> Vec<Edit> {
    let total: usize = launch.buffers.values().map(|buffer| buffer.bytes.len()).sum();
    let piece = total.div_ceil(PIECES).next_multiple_of(4).max(4);
    let pieces = launch.buffers.iter().flat_map(|(id, buffer)| {
        let chunks = buffer.bytes.chunks(piece).enumerate();
        chunks
            .filter(|(_, bytes)| bytes.iter().any(|&byte| byte != 0))
            .map(move |(index, bytes)| Edit::Zero(id, index * piece..index * piece + bytes.len()))
    });
    pieces.collect()
}

/// Each large word of the inputs cut to its low byte, if there are only a few.
pub(super) fn smaller_words(launch: &Launch) -> Vec<Edit> {
    let words = launch.buffers.iter().flat_map(|(id, buffer)| {
        let words = buffer.bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let large = words.enumerate().filter(|&(_, word)| word > 0xff);
        large.map(move |(index, word)| Edit::Word(id, 4 * index, word & 0xff))
    });
    Some(words.take(PIECES + 1).collect())
        .filter(|edits: &Vec<_>| edits.len() <= PIECES)
        .unwrap_or_default()
}

/// Drops the pipelines that never run, the bindings that `is_used` denies, and then the buffers that
/// nothing names. The launch must have no expectations.
pub(super) fn tidy(launch: &mut Launch, is_used: impl Fn(Slot) -> bool) {
    let old_pipelines = std::mem::take(&mut launch.pipelines);
    let mut pipelines = BTreeMap::new();
    for step in &mut launch.steps {
        if let Step::Dispatch { pipeline, .. } = step {
            let old = &old_pipelines[*pipeline];
            *pipeline =
                *pipelines.entry(*pipeline).or_insert_with(|| launch.pipelines.push(old.clone()));
        }
    }
    for pipeline in launch.pipelines.values_mut() {
        pipeline.bindings.retain(|&slot, _| is_used(slot));
        pipeline.samplers.retain(|&slot, _| is_used(slot));
    }
    launch.drop_unused(|_| true);
}

/// The workgroups of all dispatches. An indirect one counts as more than any direct one that replaces it.
pub(super) fn workgroups(launch: &Launch) -> u64 {
    let counts = launch.steps.iter().map(|step| match *step {
        Step::Dispatch { groups: Groups::Direct(count), .. } => volume(count),
        Step::Dispatch { groups: Groups::Indirect(_), .. } => 1 << 20,
        Step::Write { .. } | Step::Copy { .. } => 0,
    });
    counts.fold(0, u64::saturating_add)
}

pub(super) fn volume(extent: [u32; 3]) -> u64 {
    extent.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

/// How much there is to read in a launch.
pub(super) fn bulk(launch: &Launch) -> u64 {
    let pipelines = launch.pipelines.values().map(|pipeline| {
        let controls = usize::from(pipeline.subgroup != SubgroupControl::default());
        controls
            + special_samplers(pipeline).count()
            + pipeline.specialization.len()
            + pipeline.push_constants.len()
    });
    let buffers =
        launch.buffers.values().map(|buffer| 16 + buffer.bytes.len() + buffer.addresses.len());
    (launch.steps.len() + launch.requires.len() + pipelines.chain(buffers).sum::<usize>()) as u64
}

/// How far the inputs are from being zeros.
pub(super) fn noise(launch: &Launch) -> u64 {
    let bytes = launch.buffers.values().flat_map(|buffer| &buffer.bytes);
    bytes.filter(|&&byte| byte != 0).count() as u64
}
