//! Everything in a test but its code: buffers, pipelines, dispatches and expectations.
//!
//! A launch is the same whether the code is IR or SPIR-V. Steps run in order, each seeing all that
//! earlier ones wrote. Expectations hold at the end; a reader that meets one between two dispatches
//! copies the buffer at that point and checks the copy.

mod expectation;
mod needs;
mod unmet;
mod uses;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};

pub use self::expectation::{Check, Element, Expectation, Relation, Tolerance};
pub use self::unmet::Unmet;
use crate::device::Feature;
use crate::image::{Image, Sampler};

/// A buffer of a [`Launch`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BufferId(u32);
entity_impl!(BufferId, "buffer");

/// A pipeline of a [`Launch`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PipelineId(u32);
entity_impl!(PipelineId, "pipeline");

/// A module of a case.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ShaderId(u32);
entity_impl!(ShaderId, "shader");

impl ShaderId {
    /// The only module of an IR case.
    pub const FIRST: Self = Self(0);
}

/// The bytes of every buffer, as a run leaves them.
pub type Contents = PrimaryMap<BufferId, Vec<u8>>;

/// Device addresses in some bytes. At each of these offsets, eight bytes become the address of a position.
pub type Addresses = BTreeMap<u32, Position>;

/// What divides the device address of every buffer.
pub const ADDRESS_ALIGNMENT: u32 = 64;

/// How to run some code, and what must come of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launch {
    /// Memory, with its first content.
    pub buffers: PrimaryMap<BufferId, Buffer>,
    /// Entry points with their bindings.
    pub pipelines: PrimaryMap<PipelineId, Pipeline>,
    /// What to do, in order.
    pub steps: Vec<Step>,
    /// What the buffers must hold at the end.
    pub expectations: Vec<Expectation>,
    /// What the device must have beyond what the code declares. Features that define more
    /// behaviour, such as robust buffer access, are in force only when listed here.
    pub requires: BTreeSet<Requirement>,
}

impl Launch {
    /// The buffers whose device addresses it gives out.
    pub fn addressed(&self) -> BTreeSet<BufferId> {
        let held = self.buffers.values().map(|buffer| &buffer.addresses);
        let all = held.chain(self.pipelines.values().map(|pipeline| &pipeline.addresses));
        all.flat_map(Addresses::values).map(|to| to.buffer).collect()
    }

    /// Takes out the buffers for which `may_go` holds, unless something names them.
    pub fn drop_unused(&mut self, may_go: impl Fn(BufferId) -> bool) {
        let mut kept: PrimaryMap<BufferId, bool> =
            self.buffers.keys().map(|id| !may_go(id)).collect();
        self.mentions().into_iter().for_each(|buffer| kept[*buffer] = true);
        let remaining = std::mem::take(&mut self.buffers).into_iter().filter(|(id, _)| kept[*id]);
        let renamed: BTreeMap<_, _> =
            remaining.map(|(id, buffer)| (id, self.buffers.push(buffer))).collect();
        self.mentions().into_iter().for_each(|buffer| *buffer = renamed[buffer]);
    }

    /// Every place that names a buffer.
    fn mentions(&mut self) -> Vec<&mut BufferId> {
        let (mut found, mut addresses) = (Vec::new(), Vec::new());
        addresses.extend(self.buffers.values_mut().map(|buffer| &mut buffer.addresses));
        for pipeline in self.pipelines.values_mut() {
            let views = pipeline.bindings.values_mut().flat_map(|binding| &mut binding.views);
            found.extend(views.map(|view| &mut view.buffer));
            addresses.push(&mut pipeline.addresses);
        }
        found
            .extend(addresses.into_iter().flat_map(Addresses::values_mut).map(|to| &mut to.buffer));
        found.extend(self.expectations.iter_mut().flat_map(|it| it.check.buffers_mut()));
        for step in &mut self.steps {
            match step {
                Step::Write { at, .. } | Step::Dispatch { groups: Groups::Indirect(at), .. } => {
                    found.push(&mut at.buffer)
                }
                Step::Copy { from, to } => found.extend([from, to]),
                Step::Dispatch { .. } => {}
            }
        }
        found
    }
}

/// Something that a test asks of a device.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Requirement {
    /// A feature that the compiler and the oracle know.
    Feature(Feature),
    /// Any other feature or property, as the script spells it.
    Named(String),
    /// A Vulkan extension, such as `VK_KHR_spirv_1_4`.
    Extension(String),
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Feature(feature) => feature.fmt(f),
            Self::Named(name) | Self::Extension(name) => f.write_str(name),
        }
    }
}

/// A stretch of device memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Buffer {
    /// Its name in scripts and messages.
    pub name: String,
    /// Its content before the first step.
    pub bytes: Vec<u8>,
    /// How its content is best shown.
    pub element: Element,
    /// The bytes on which a target must agree with the oracle; `None` is all of them.
    pub compared: Option<Range<u32>>,
    /// How its bytes are texels, if it is an image or a texel buffer.
    #[serde(default)]
    pub image: Option<Image>,
    /// The device addresses that it holds before the first step.
    #[serde(default)]
    pub addresses: Addresses,
}

impl Buffer {
    /// A buffer that is compared whole.
    pub fn new(name: impl Into<String>, element: Element, bytes: Vec<u8>) -> Self {
        Self {
            name: name.into(),
            bytes,
            element,
            compared: None,
            image: None,
            addresses: Addresses::new(),
        }
    }

    /// An image with these texels.
    pub fn of_image(name: impl Into<String>, image: Image, bytes: Vec<u8>) -> Self {
        Self { image: Some(image), ..Self::new(name, image.format.element(), bytes) }
    }

    /// A buffer of 32-bit words that is compared whole.
    pub fn from_words(name: impl Into<String>, words: &[u32]) -> Self {
        Self::new(name, Element::U32, words.iter().flat_map(|word| word.to_le_bytes()).collect())
    }
}

/// A descriptor set and a binding number within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Slot {
    /// The descriptor set.
    pub set: u32,
    /// The binding.
    pub binding: u32,
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.set, self.binding)
    }
}

/// The kind of a descriptor. It prints as in a `.wir` file.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[strum(serialize_all = "lowercase")]
pub enum Descriptor {
    /// A storage buffer.
    Storage,
    /// A uniform buffer.
    Uniform,
    /// A storage image or a storage texel buffer.
    Image,
    /// A sampled image or a uniform texel buffer.
    Sampled,
}

impl Descriptor {
    /// Whether it shows texels.
    pub fn is_image(self) -> bool {
        matches!(self, Self::Image | Self::Sampled)
    }

    /// Whether a shader may write through it.
    pub fn is_writable(self) -> bool {
        matches!(self, Self::Storage | Self::Image)
    }
}

/// The part of a buffer that one descriptor shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct View {
    /// The buffer.
    pub buffer: BufferId,
    /// The descriptor's offset in bytes.
    pub offset: u32,
    /// The descriptor's range in bytes; `None` reaches the end of the buffer.
    pub range: Option<u32>,
    /// Added to `offset` at bind time; present exactly when the descriptor is dynamic.
    pub dynamic_offset: Option<u32>,
    /// Of an image: the first level that is shown, which for a storage image is the only one.
    #[serde(default)]
    pub level: u32,
}

impl View {
    /// All of `buffer`.
    pub fn whole(buffer: BufferId) -> Self {
        Self { buffer, offset: 0, range: None, dynamic_offset: None, level: 0 }
    }

    /// The bytes shown of a buffer of `length` bytes, or `None` if they do not fit in it.
    pub fn span(&self, length: usize) -> Option<Range<usize>> {
        let start = self.offset as usize + self.dynamic_offset.unwrap_or(0) as usize;
        let end = self.range.map_or(length, |range| start + range as usize);
        (start <= end && end <= length).then_some(start..end)
    }
}

/// What a slot is bound to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    /// Its kind.
    pub descriptor: Descriptor,
    /// One view, or one for each element of a descriptor array.
    pub views: Vec<View>,
}

/// The number by which a pipeline sets a specialisation constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SpecId(pub u32);

/// The value given to a specialisation constant. A `bool` is a `U32` of 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpecValue {
    /// Its type, which gives its size.
    pub element: Element,
    /// Its bits, zero-extended.
    pub bits: u64,
}

/// What a pipeline asks of its subgroups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubgroupControl {
    /// No subgroup may have inactive lanes at launch.
    pub full: bool,
    /// The size may be any that the device has.
    pub varying: bool,
    /// The size must be this one.
    pub size: Option<SubgroupSize>,
}

/// A required subgroup size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SubgroupSize {
    /// The device's least.
    Min,
    /// The device's greatest.
    Max,
    /// This many lanes.
    Exactly(u32),
}

/// An entry point with everything that it is given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pipeline {
    /// Its name in scripts and messages.
    pub name: String,
    /// The module.
    pub shader: ShaderId,
    /// The entry point's name.
    pub entry: String,
    /// Its descriptors.
    pub bindings: BTreeMap<Slot, Binding>,
    /// Its push constants.
    pub push_constants: Vec<u8>,
    /// The device addresses among its push constants.
    #[serde(default)]
    pub addresses: Addresses,
    /// One sampler for each descriptor at a slot. Where images are bound too, the two are combined.
    #[serde(default)]
    pub samplers: BTreeMap<Slot, Vec<Sampler>>,
    /// Specialisation constants that differ from their defaults.
    pub specialization: BTreeMap<SpecId, SpecValue>,
    /// What it asks of subgroups.
    pub subgroup: SubgroupControl,
}

impl Pipeline {
    /// A pipeline for `entry` of the first module, with nothing bound.
    pub fn new(name: impl Into<String>, entry: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            shader: ShaderId::FIRST,
            entry: entry.into(),
            bindings: BTreeMap::new(),
            push_constants: Vec::new(),
            addresses: Addresses::new(),
            samplers: BTreeMap::new(),
            specialization: BTreeMap::new(),
            subgroup: SubgroupControl::default(),
        }
    }

    /// Binds all of `buffer` to `slot`.
    pub fn bind(&mut self, slot: Slot, descriptor: Descriptor, buffer: BufferId) {
        self.bindings.insert(slot, Binding { descriptor, views: vec![View::whole(buffer)] });
    }
}

/// A byte position in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    /// The buffer.
    pub buffer: BufferId,
    /// Bytes from its start.
    pub offset: u32,
}

/// How many workgroups a dispatch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Groups {
    /// This many along each axis.
    Direct([u32; 3]),
    /// The three 32-bit counts at this position when the dispatch starts.
    Indirect(Position),
}

/// One command of a launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// Runs a pipeline.
    Dispatch {
        /// What runs.
        pipeline: PipelineId,
        /// How much of it.
        groups: Groups,
    },
    /// Overwrites part of a buffer from the host.
    Write {
        /// Where.
        at: Position,
        /// What.
        bytes: Vec<u8>,
    },
    /// Copies all of one buffer over another of the same length.
    Copy {
        /// The source.
        from: BufferId,
        /// The destination.
        to: BufferId,
    },
}
