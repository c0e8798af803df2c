//! Writes the words of a lowered module.
//!
//! Types, constants, globals, capabilities and extensions are declared when code first asks for
//! them, so nothing unneeded is written. The first error is kept and reported at the end.

mod addresses;
mod body;
mod clutter;
mod composites;
mod constants;
mod control;
mod dots;
mod globals;
mod graph;
mod images;
mod loops;
mod matrices;
mod memory;
mod ops;
mod relaxed;
mod shapes;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel,
    Op as Spv,
};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use warpcheck_ir::device::Feature;
use warpcheck_ir::launch::Slot;
use warpcheck_ir::spirv::{MAGIC, Spirv, SpirvVersion};
use warpcheck_ir::{
    Attrs, Builtin, EntryPoint, FloatMode, FuncId, Global, Mode, Module, SecondaryMap, Space, Type,
};

use self::constants::ConstKey;
use self::globals::Declared;
use super::target::Target;
use super::{EmitError, Integers, Style, forms};

/// A result id.
type Id = u32;

const MAX_ID: Id = 4_194_303;
const MAX_NESTING: u32 = 1023;
/// Longer names are cut, so that one always fits in an instruction.
const MAX_NAME_BYTES: usize = 4096;

/// Instructions, one after the other.
#[derive(Clone, Default)]
struct Section {
    words: Vec<u32>,
    /// An instruction has more words than its first one can count.
    overflowed: bool,
}

impl Section {
    fn put(&mut self, op: Spv, operands: &[u32]) {
        self.put_all(op as u32, &[operands]);
    }

    fn put_all(&mut self, opcode: u32, groups: &[&[u32]]) {
        let start = self.words.len();
        self.words.push(0);
        groups.iter().for_each(|group| self.words.extend_from_slice(group));
        let length = self.words.len() - start;
        self.overflowed |= length > 0xffff;
        self.words[start] = (length as u32) << 16 | opcode;
    }

    fn append(&mut self, other: &Self) {
        self.words.extend_from_slice(&other.words);
        self.overflowed |= other.overflowed;
    }
}

/// `text` as a literal string, up to its first NUL.
fn literal(text: &str) -> Vec<u32> {
    let cut = (0..=text.len().min(MAX_NAME_BYTES)).rfind(|&end| text.is_char_boundary(end));
    let mut bytes: Vec<u8> =
        text.bytes().take(cut.unwrap_or(0)).take_while(|&byte| byte != 0).collect();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// What callers and entry points need to know of a function that has been written.
#[derive(Clone, Default)]
struct Written {
    id: Id,
    /// The module's variables that it uses, itself or through calls.
    variables: BTreeSet<Id>,
    /// Levels of control flow, with those of its callees.
    nesting: u32,
}

struct Writer<'a> {
    module: &'a Module,
    style: &'a Style,
    target: &'a Target<'a>,
    /// The signedness of integers in memory, in aggregates, in phis and across calls.
    signed: bool,
    bound: Id,
    error: Option<EmitError>,
    capabilities: BTreeSet<u32>,
    extensions: BTreeSet<&'a str>,
    imports: BTreeMap<&'a str, Id>,
    files: BTreeMap<&'a str, Id>,
    names: Section,
    named_structs: BTreeSet<Id>,
    annotations: Section,
    declarations: Section,
    /// By type and signedness, or for an aggregate by whether it is laid out.
    data_types: FxHashMap<(Type, bool), Id>,
    /// By instruction.
    other_types: FxHashMap<(Spv, SmallVec<[u32; 4]>), Id>,
    consts: FxHashMap<ConstKey, Id>,
    globals: SecondaryMap<Global, Option<Declared>>,
    builtins: BTreeMap<Builtin, Id>,
    samplers: BTreeMap<Slot, Id>,
    funcs: SecondaryMap<FuncId, Written>,
}

pub(super) fn write(
    module: &Module,
    style: &Style,
    target: &Target<'_>,
) -> Result<Spirv, EmitError> {
    let mut writer = Writer {
        module,
        style,
        target,
        signed: match style.integers {
            Integers::Signless => false,
            Integers::Signed => true,
            Integers::Mixed => style.at(0, &[false, true]),
        },
        bound: 1,
        error: None,
        capabilities: BTreeSet::from([Capability::Shader as u32]),
        extensions: BTreeSet::new(),
        imports: BTreeMap::new(),
        files: BTreeMap::new(),
        names: Section::default(),
        named_structs: BTreeSet::new(),
        annotations: Section::default(),
        declarations: Section::default(),
        data_types: FxHashMap::default(),
        other_types: FxHashMap::default(),
        consts: FxHashMap::with_capacity_and_hasher(module.pool.consts().count(), FxBuildHasher),
        globals: SecondaryMap::new(),
        builtins: BTreeMap::new(),
        samplers: BTreeMap::new(),
        funcs: SecondaryMap::new(),
    };
    let mut code: Vec<(FuncId, Section)> =
        target.funcs.iter().map(|&id| (id, body::write(&mut writer, id))).collect();
    writer.clutter(code.iter_mut().map(|(_, section)| section));
    if style.callers_first {
        code.reverse();
    }
    code.sort_by_key(|&(id, _)| module.funcs[id].entry().is_some());
    writer.finish(code.iter().map(|(_, section)| section))
}

impl<'a> Writer<'a> {
    fn id(&mut self) -> Id {
        self.bound += 1;
        self.bound - 1
    }

    fn fail(&mut self, error: EmitError) {
        self.error.get_or_insert(error);
    }

    fn limit(&mut self, count: usize, most: usize, what: &str) {
        if count > most {
            self.fail(EmitError::OverLimit(format!("{count} {what}, where {most} is the most")));
        }
    }

    fn require(&mut self, feature: Feature) {
        if !self.target.device.has(feature) {
            self.fail(EmitError::MissingFeature(feature));
        }
    }

    fn capability(&mut self, capability: Capability) {
        self.capabilities.insert(capability as u32);
    }

    /// Declares an extension unless the version is `core` or newer.
    fn extension_before(&mut self, core: SpirvVersion, name: &'static str) {
        if self.target.version < core {
            self.extensions.insert(name);
        }
    }

    fn import(&mut self, set: &'a str) -> Id {
        let fresh = self.bound;
        let id = *self.imports.entry(set).or_insert(fresh);
        self.bound += u32::from(id == fresh);
        id
    }

    fn file(&mut self, name: &'a str) -> Id {
        let fresh = self.bound;
        let id = *self.files.entry(name).or_insert(fresh);
        self.bound += u32::from(id == fresh);
        id
    }

    fn decorate(&mut self, id: Id, decoration: Decoration, literals: &[u32]) {
        self.annotations.put_all(Spv::Decorate as u32, &[&[id, decoration as u32], literals]);
    }

    fn name(&mut self, id: Id, name: &str) {
        if self.style.debug && !name.is_empty() {
            self.names.put_all(Spv::Name as u32, &[&[id], &literal(name)]);
        }
    }

    /// Gives `id` the name in `attrs`.
    fn name_from(&mut self, id: Id, attrs: Attrs) {
        if let Some(name) = &self.module.pool[attrs].name {
            self.name(id, name);
        }
    }

    /// Gives `id` the decorations in `attrs`.
    fn decorate_from(&mut self, id: Id, attrs: Attrs) {
        for decoration in &self.module.pool[attrs].decorations {
            if self.is_library()
                || decoration.first() != Some(&(Decoration::LinkageAttributes as u32))
            {
                self.annotations.put_all(Spv::Decorate as u32, &[&[id], decoration]);
            }
        }
    }

    fn is_library(&self) -> bool {
        self.module.entry_points.is_empty()
    }

    fn entry_point(&mut self, entry: &EntryPoint, entries: &mut Section, modes: &mut Section) {
        let Written { id, mut variables, nesting } = self.funcs[entry.func].clone();
        let most = self.target.device.limits.nesting;
        if most < MAX_NESTING {
            self.limit(nesting as usize, most as usize, "levels of control flow on this device");
        }
        let pushes = self.globals.iter().filter(|(global, declared)| {
            self.module.globals[*global].space() == Space::Push
                && declared.is_some_and(|declared| variables.contains(&declared.id))
        });
        self.limit(pushes.count(), 1, "blocks of push constants in one entry point");
        if self.target.version < SpirvVersion::V1_4 {
            variables.retain(|variable| self.builtins.values().any(|input| input == variable));
        }
        let interface: Vec<Id> = variables.into_iter().collect();
        let head = [ExecutionModel::GLCompute as u32, id];
        entries.put_all(Spv::EntryPoint as u32, &[&head, &literal(&entry.name), &interface]);

        // Entry points that share a function share its modes.
        let first = self.module.entry_points.iter().find(|other| other.func == entry.func);
        match first.filter(|first| first.name != entry.name) {
            None => self.execution_modes(entry, id, modes),
            Some(first)
                if (first.workgroup_size, &first.modes) == (entry.workgroup_size, &entry.modes) => {
            }
            Some(_) => self.fail(EmitError::Unsupported(
                "entry points share a function but not its modes".into(),
            )),
        }
    }

    fn execution_modes(&mut self, entry: &EntryPoint, id: Id, modes: &mut Section) {
        let [x, y, z] = entry.workgroup_size;
        modes.put(Spv::ExecutionMode, &[id, ExecutionMode::LocalSize as u32, x, y, z]);
        let is_deprecated = self.target.version >= SpirvVersion::V1_6;
        if self.style.size_constant && !is_deprecated && self.module.entry_points.len() == 1 {
            let size = self.workgroup_size();
            self.decorate(size, Decoration::BuiltIn, &[BuiltIn::WorkgroupSize as u32]);
        }
        for &mode in &entry.modes {
            mode.feature().into_iter().for_each(|feature| self.require(feature));
            match mode {
                Mode::Float(mode, scalar) => {
                    if let Some(rival) = rival(mode) {
                        if entry.modes.contains(&Mode::Float(rival, scalar)) {
                            self.fail(EmitError::Invalid(format!(
                                "{scalar} cannot be both {mode} and {rival}"
                            )));
                        } else if entry
                            .modes
                            .iter()
                            .any(|other| matches!(other, Mode::Float(other, _) if *other == rival))
                        {
                            self.require(Feature::FloatControlsIndependence);
                        }
                    }
                    let (mode, capability) = forms::float_mode(mode);
                    self.capability(capability);
                    self.extension_before(SpirvVersion::V1_4, "SPV_KHR_float_controls");
                    modes.put(Spv::ExecutionMode, &[id, mode as u32, scalar.bits()]);
                }
                Mode::SubgroupUniformControlFlow => {
                    self.extensions.insert("SPV_KHR_subgroup_uniform_control_flow");
                    modes.put(
                        Spv::ExecutionMode,
                        &[id, ExecutionMode::SubgroupUniformControlFlowKHR as u32],
                    );
                }
                Mode::MaximalReconvergence => {
                    self.extensions.insert("SPV_KHR_maximal_reconvergence");
                    modes.put(
                        Spv::ExecutionMode,
                        &[id, ExecutionMode::MaximallyReconvergesKHR as u32],
                    );
                }
            }
        }
    }

    fn finish<'s>(mut self, code: impl Iterator<Item = &'s Section>) -> Result<Spirv, EmitError> {
        let (mut entries, mut modes) = (Section::default(), Section::default());
        for entry in &self.module.entry_points {
            self.entry_point(entry, &mut entries, &mut modes);
        }
        if self.is_library() {
            self.capability(Capability::Linkage);
        }
        let mut model = MemoryModel::GLSL450;
        if self.target.vulkan_memory_model {
            model = MemoryModel::Vulkan;
            self.capability(Capability::VulkanMemoryModel);
            self.extension_before(SpirvVersion::V1_5, "SPV_KHR_vulkan_memory_model");
        }
        self.limit(self.bound as usize, MAX_ID as usize, "ids");

        let version = 1 << 16 | u32::from(self.target.version.minor()) << 8;
        let mut out = Section { words: vec![MAGIC, version, 0, self.bound, 0], overflowed: false };
        self.capabilities.iter().for_each(|&capability| out.put(Spv::Capability, &[capability]));
        self.extensions.iter().for_each(|name| out.put(Spv::Extension, &literal(name)));
        for (name, &id) in &self.imports {
            out.put_all(Spv::ExtInstImport as u32, &[&[id], &literal(name)]);
        }
        let is_physical =
            self.capabilities.contains(&(Capability::PhysicalStorageBufferAddresses as u32));
        let addressing = if is_physical {
            AddressingModel::PhysicalStorageBuffer64
        } else {
            AddressingModel::Logical
        };
        out.put(Spv::MemoryModel, &[addressing as u32, model as u32]);
        out.append(&entries);
        out.append(&modes);
        for (name, &id) in &self.files {
            out.put_all(Spv::String as u32, &[&[id], &literal(name)]);
        }
        [&self.names, &self.annotations, &self.declarations]
            .into_iter()
            .for_each(|section| out.append(section));
        code.for_each(|section| out.append(section));
        if out.overflowed {
            self.fail(EmitError::OverLimit("an instruction has more than 65,535 words".into()));
        }
        match self.error {
            Some(error) => Err(error),
            None => Ok(Spirv::from_words(out.words).expect("the header was written above")),
        }
    }
}

/// The mode that a width cannot have together with `mode`.
fn rival(mode: FloatMode) -> Option<FloatMode> {
    match mode {
        FloatMode::RoundNearest => Some(FloatMode::RoundToZero),
        FloatMode::PreserveDenormals => Some(FloatMode::FlushDenormals),
        FloatMode::RoundToZero | FloatMode::FlushDenormals | FloatMode::PreserveSpecials => None,
    }
}
