//! The choices that change how SPIR-V looks, and never what it computes.

use std::fmt;

use arbitrary::Unstructured;
use serde::{Deserialize, Serialize};
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::spirv::SpirvVersion;

macro_rules! choices {
    ($(#[$doc:meta] $name:ident { $($(#[$meta:meta])* $variant:ident,)* })*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        #[non_exhaustive]
        pub enum $name { $($(#[$meta])* $variant,)* }
    )*};
}

choices! {
    /// How SSA values are kept.
    ValueForm {
        /// As they are, with phis where paths meet.
        #[default]
        Phis,
        /// With a `Function` variable in place of each phi.
        Variables,
        /// Also in a variable if they have a name or several uses, and loaded at each use.
        Locals,
    }

    /// Where loops test whether to go on. A loop that does not fit a form takes the nearest one.
    Loops {
        /// In the block after the header, with induction updates in the continue block.
        #[default]
        Head,
        /// The same, but in the header itself.
        Header,
        /// In the continue block.
        Foot,
        /// At the end of a header that is its own continue block.
        OneBlock,
        /// Each loop has a form of its own.
        Mixed,
    }

    /// The signedness of integer types.
    Integers {
        /// All are unsigned, and instructions give them a sign.
        #[default]
        Signless,
        /// Signed, with a bitcast wherever an instruction reads them as unsigned.
        Signed,
        /// Either, from result to result, with a bitcast only where SPIR-V demands one.
        Mixed,
    }

    /// Hints to unroll, flatten and inline, where the program gives none.
    Hints {
        /// No hints.
        #[default]
        None,
        /// Do so, unless a loop might grow very large.
        Expand,
        /// Do not.
        Keep,
        /// Any of these, from place to place.
        Mixed,
    }

    /// How the path to a place is written.
    Chains {
        /// One access chain.
        #[default]
        Whole,
        /// One access chain for each step.
        Split,
        /// One access chain, marked as in bounds unless it is into a buffer.
        InBounds,
    }
}

/// How to write SPIR-V. A choice that the device or the version rules out is ignored.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Style {
    /// The version to aim for. It is raised to what the program needs and lowered to what the device
    /// takes; 1.6 is also lowered where it would let the size of subgroups vary.
    pub version: SpirvVersion,
    /// Phis or variables.
    pub values: ValueForm,
    /// The form of loops.
    pub loops: Loops,
    /// The signedness of types.
    pub integers: Integers,
    /// Unroll, flatten and inline hints.
    pub hints: Hints,
    /// Access chains.
    pub chains: Chains,
    /// A conditional `break` or `continue` is one branch, without a selection around it.
    pub bare_exits: bool,
    /// An empty arm has no block; the header branches straight to the merge.
    pub skip_empty_arms: bool,
    /// Storage buffers are `BufferBlock`s in the `Uniform` class, before SPIR-V 1.4.
    pub buffer_block: bool,
    /// The Vulkan memory model, not GLSL450.
    pub vulkan_memory_model: bool,
    /// `OpCopyLogical` moves aggregates to and from buffers, from SPIR-V 1.4.
    pub copy_logical: bool,
    /// Zeros are `OpConstantNull`.
    pub null_constants: bool,
    /// Integer ops on constants and specialisation constants are `OpSpecConstantOp`.
    pub spec_ops: bool,
    /// A part of a part is extracted or inserted by one instruction, and a vector is built from
    /// whole smaller ones.
    pub deep_indexes: bool,
    /// A load that is stored again is `OpCopyMemory`.
    pub copy_memory: bool,
    /// A variable whose first value is a constant has it as its initialiser.
    pub initializers: bool,
    /// Arguments are passed as pointers to variables of the caller.
    pub pointer_arguments: bool,
    /// With pointer arguments, a result is stored through one too: the first if it has that type.
    pub out_parameters: bool,
    /// A composite is built by inserting each part into `OpUndef`.
    pub undef_inserts: bool,
    /// The workgroup size is also given by a built-in constant, before SPIR-V 1.6.
    pub size_constant: bool,
    /// Callers come before the functions that they call.
    pub callers_first: bool,
    /// A scalar constant is declared anew for each use.
    pub twin_constants: bool,
    /// The results of some opcodes go through an `OpCopyObject`.
    pub copies: bool,
    /// A block ends after some opcodes, and their result goes through a phi of one edge.
    pub split_blocks: bool,
    /// A block that nothing reaches leads to each selection's merge, and a private variable is unused.
    pub dead_code: bool,
    /// Blocks are listed by their distance from the entry, and phis list their edges backwards.
    pub breadth_first: bool,
    /// Integer ops that are known to stay within 15 bits have `RelaxedPrecision`.
    pub relaxed: bool,
    /// Names and source lines are written.
    pub debug: bool,
    /// A graph with merge marks is written block for block, without the structurizer. The caller
    /// vouches that the marks obey SPIR-V's rules, so this is never drawn at random.
    pub keep_graphs: bool,
    /// Decides the choices that are mixed.
    pub seed: u32,
}

impl Default for Style {
    /// Plain SPIR-V 1.3.
    fn default() -> Self {
        Self {
            version: SpirvVersion::V1_3,
            values: ValueForm::default(),
            loops: Loops::default(),
            integers: Integers::default(),
            hints: Hints::default(),
            chains: Chains::default(),
            bare_exits: true,
            skip_empty_arms: true,
            buffer_block: false,
            vulkan_memory_model: false,
            copy_logical: true,
            null_constants: false,
            spec_ops: false,
            deep_indexes: false,
            copy_memory: false,
            initializers: false,
            pointer_arguments: false,
            out_parameters: false,
            undef_inserts: false,
            size_constant: false,
            callers_first: false,
            twin_constants: false,
            copies: false,
            split_blocks: false,
            dead_code: false,
            breadth_first: false,
            relaxed: false,
            debug: true,
            keep_graphs: false,
            seed: 0,
        }
    }
}

/// One of `choices`; the first when the input is used up.
fn pick<T: Copy>(entropy: &mut Unstructured<'_>, choices: &[T]) -> T {
    choices[entropy.choose_index(choices.len()).unwrap_or(0)]
}

impl Style {
    /// What glslang writes for this version.
    pub fn glslang(version: SpirvVersion) -> Self {
        Self {
            version,
            values: ValueForm::Locals,
            integers: Integers::Signed,
            buffer_block: version < SpirvVersion::V1_3,
            bare_exits: false,
            spec_ops: true,
            deep_indexes: true,
            pointer_arguments: true,
            size_constant: true,
            callers_first: true,
            ..Self::default()
        }
    }

    /// A random style for `device`. One in four is glslang's, apart from hints and out parameters.
    pub fn arbitrary_for(entropy: &mut Unstructured<'_>, device: &DeviceProfile) -> Self {
        let minor = pick(entropy, &[3, 0, 0, 1, 2, 3, 4, 5, 5, 6, 6]);
        let version = SpirvVersion::from_minor(minor).unwrap_or(device.spirv).min(device.spirv);
        let hints = pick(
            entropy,
            &[Hints::None, Hints::Expand, Hints::Expand, Hints::Mixed, Hints::Mixed, Hints::Keep],
        );
        let seed = entropy.arbitrary().unwrap_or(0);
        if pick(entropy, &[false, false, false, true]) {
            return Self { hints, seed, out_parameters: seed % 2 == 1, ..Self::glslang(version) };
        }
        let values = pick(
            entropy,
            &[ValueForm::Phis, ValueForm::Phis, ValueForm::Variables, ValueForm::Locals],
        );
        let loops = pick(
            entropy,
            &[
                Loops::Head,
                Loops::Head,
                Loops::Head,
                Loops::Header,
                Loops::Header,
                Loops::Foot,
                Loops::OneBlock,
                Loops::Mixed,
            ],
        );
        let integers = pick(entropy, &[Integers::Signless, Integers::Signed, Integers::Mixed]);
        let chains =
            pick(entropy, &[Chains::Whole, Chains::Whole, Chains::Split, Chains::InBounds]);
        let mut one_in = |count: usize| entropy.choose_index(count) == Ok(count - 1);
        Self {
            version,
            values,
            loops,
            integers,
            hints,
            chains,
            bare_exits: one_in(2),
            skip_empty_arms: !one_in(3),
            buffer_block: one_in(2) && version < SpirvVersion::V1_4,
            vulkan_memory_model: one_in(4) && device.has(Feature::VulkanMemoryModel),
            copy_logical: !one_in(3),
            null_constants: one_in(3),
            spec_ops: one_in(2),
            deep_indexes: one_in(2),
            copy_memory: one_in(4),
            initializers: one_in(2),
            pointer_arguments: one_in(3),
            out_parameters: one_in(2),
            undef_inserts: one_in(5),
            size_constant: one_in(3),
            callers_first: one_in(2),
            debug: !one_in(2),
            twin_constants: one_in(12),
            copies: one_in(8),
            split_blocks: one_in(10),
            dead_code: one_in(8),
            breadth_first: one_in(6),
            relaxed: one_in(5),
            keep_graphs: false,
            seed,
        }
    }

    /// Every style that is this one with a single choice back at its default: the steps by which a
    /// reducer finds the choices that matter.
    pub fn simplifications(&self) -> Vec<Self> {
        let plain = Self::default();
        macro_rules! reset {
            ($($field:ident),*) => { vec![$(Self { $field: plain.$field, ..self.clone() }),*] };
        }
        let mut styles = reset!(
            values,
            loops,
            integers,
            hints,
            chains,
            bare_exits,
            skip_empty_arms,
            buffer_block,
            vulkan_memory_model,
            copy_logical,
            null_constants,
            spec_ops,
            deep_indexes,
            copy_memory,
            initializers,
            out_parameters,
            pointer_arguments,
            undef_inserts,
            size_constant,
            callers_first,
            twin_constants,
            copies,
            split_blocks,
            dead_code,
            breadth_first,
            relaxed,
            debug,
            keep_graphs,
            version
        );
        styles.retain(|style| style != self);
        styles
    }

    /// One of `choices` for the place numbered `site`, always the same for one seed.
    pub(super) fn at<T: Copy>(&self, site: usize, choices: &[T]) -> T {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = (u64::from(self.seed) << 32 ^ site as u64).wrapping_mul(ODD);
        choices[((mixed ^ mixed >> 29).wrapping_mul(ODD) >> 40) as usize % choices.len()]
    }
}

impl fmt::Display for Style {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { version, values, loops, integers, hints, chains, seed, .. } = self;
        write!(f, "spirv={version} values={values} loops={loops} integers={integers}")?;
        write!(f, " hints={hints} chains={chains}")?;
        let switches = [
            (self.bare_exits, "bare-exits"),
            (self.skip_empty_arms, "skip-empty-arms"),
            (self.buffer_block, "buffer-block"),
            (self.vulkan_memory_model, "vulkan-memory-model"),
            (self.copy_logical, "copy-logical"),
            (self.null_constants, "null-constants"),
            (self.spec_ops, "spec-ops"),
            (self.deep_indexes, "deep-indexes"),
            (self.copy_memory, "copy-memory"),
            (self.initializers, "initializers"),
            (self.pointer_arguments, "pointer-arguments"),
            (self.out_parameters, "out-parameters"),
            (self.undef_inserts, "undef-inserts"),
            (self.size_constant, "size-constant"),
            (self.callers_first, "callers-first"),
            (self.twin_constants, "twin-constants"),
            (self.copies, "copies"),
            (self.split_blocks, "split-blocks"),
            (self.dead_code, "dead-code"),
            (self.breadth_first, "breadth-first"),
            (self.relaxed, "relaxed"),
            (self.debug, "debug"),
            (self.keep_graphs, "keep-graphs"),
        ];
        switches.iter().filter(|(on, _)| *on).try_for_each(|(_, name)| write!(f, " {name}"))?;
        let mixed = *loops == Loops::Mixed
            || *integers == Integers::Mixed
            || *hints == Hints::Mixed
            || self.copies
            || self.split_blocks;
        if mixed { write!(f, " seed={seed}") } else { Ok(()) }
    }
}
