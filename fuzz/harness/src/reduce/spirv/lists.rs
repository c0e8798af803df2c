//! The edits worth trying on SPIR-V, by family.

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Capability, Decoration, Op, StorageClass, Word};
use rustc_hash::FxHashMap;
use warpcheck_ir::launch::ShaderId;

use super::edit::{Change, Section, is_size_mode, workgroup_size};
use super::index::{Defs, Site, body, id_at, merge_of, successors};
use super::{Draft, Edit};
use crate::reduce::Shown;
use crate::reduce::launch::halvings;

/// A module, with what the oracle saw of it.
pub(super) struct View<'a> {
    pub module: &'a Module,
    pub defs: Defs<'a>,
    shader: ShaderId,
    shown: &'a Shown,
}

impl View<'_> {
    fn ran(&self, label: Word) -> bool {
        self.shown.trace().is_none_or(|trace| trace.label_ran(self.shader, label))
    }

    fn sample(&self, inst: &Instruction) -> Vec<u64> {
        let observed = self
            .shown
            .trace()
            .zip(inst.result_id)
            .and_then(|(trace, id)| trace.id(self.shader, id));
        observed.map(|observed| observed.sample.clone()).unwrap_or_default()
    }

    /// The distinct targets of the branch at `site` that ran.
    fn taken(&self, site: Site) -> Vec<Word> {
        let mut targets = successors(&self.module.functions[site.func].blocks[site.block]);
        targets.sort_unstable();
        targets.dedup();
        targets.retain(|&label| self.ran(label));
        targets
    }

    pub(super) fn is_pointer(&self, inst: &Instruction) -> bool {
        inst.result_type.and_then(|ty| self.defs.opcode(ty)) == Some(Op::TypePointer)
    }

    fn is_constant(&self, id: Word) -> bool {
        self.defs.opcode(id).is_some_and(Op::is_constant)
    }
}

pub(super) fn for_modules(
    draft: &Draft,
    shown: &Shown,
    mut list: impl FnMut(&View<'_>) -> Vec<Change>,
) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (shader, module) in &draft.modules {
        let view = View { module, defs: Defs::new(module), shader, shown };
        edits.extend(list(&view).into_iter().map(|change| Edit::Code(shader, change)));
    }
    edits
}

pub(super) fn for_insts<I: IntoIterator<Item = Change>>(
    draft: &Draft,
    shown: &Shown,
    mut list: impl FnMut(&View<'_>, Site, &Instruction) -> I,
) -> Vec<Edit> {
    for_modules(draft, shown, |view| {
        body(view.module).flat_map(|(site, inst)| list(view, site, inst)).collect()
    })
}

fn is_choice(inst: &Instruction) -> bool {
    matches!(inst.class.opcode, Op::BranchConditional | Op::Switch)
}

pub(super) fn debug(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_modules(draft, shown, |_| {
        vec![Change::StripDebug { keeps_names: shown.route.shader.is_some() }]
    })
}

/// Smaller workgroups, and the same one stated plainly.
pub(super) fn workgroups(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_modules(draft, shown, |view| {
        let size = workgroup_size(view.module);
        [[1; 3]]
            .into_iter()
            .chain(halvings(size))
            .chain([size])
            .map(Change::WorkgroupSize)
            .collect()
    })
}

/// Removes the code that never ran.
pub(super) fn never_ran(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, shown, |view, site, inst| match is_choice(inst).then(|| view.taken(site))?[..]
    {
        [only] => Some(Change::Follow(site, only)),
        _ => None,
    })
}

/// Removes stores, calls and barriers.
pub(super) fn effects(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, shown, |view, site, inst| {
        let acts = inst.result_id.is_none() && !inst.class.opcode.is_control_flow();
        (acts || inst.class.opcode == Op::FunctionCall)
            .then(|| Change::Remove(site, view.sample(inst)))
    })
}

/// Shows the computed indices into buffers as values.
pub(super) fn indices(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, shown, |view, site, inst| {
        let is_chain = matches!(inst.class.opcode, Op::AccessChain | Op::InBoundsAccessChain);
        let index = inst.operands.last()?.id_ref_any().filter(|_| is_chain)?;
        let class = view.defs.get(inst.result_type?)?.operands.first()?;
        let is_buffer = matches!(
            class,
            Operand::StorageClass(StorageClass::StorageBuffer | StorageClass::Uniform)
        );
        (is_buffer && !view.is_constant(index)).then_some(Change::ShowIndex(site))
    })
}

/// Replaces values by the constants that they were.
pub(super) fn to_constants(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, shown, |view, site, inst| {
        (inst.result_id.is_some() && !view.is_pointer(inst))
            .then(|| Change::Remove(site, view.sample(inst)))
    })
}

/// Makes control flow plainer, one construct at a time.
pub(super) fn control(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, shown, |view, site, inst| match inst.class.opcode {
        Op::LoopMerge => vec![Change::Unloop(site)],
        Op::FunctionCall => vec![Change::Inline(site)],
        Op::BranchConditional | Op::Switch => {
            let cases =
                if inst.class.opcode == Op::Switch { inst.operands.len() / 2 - 1 } else { 0 };
            let exit = merge_of(&view.module.functions[site.func].blocks[site.block])
                .and_then(|it| id_at(it, 0));
            let mut targets = successors(&view.module.functions[site.func].blocks[site.block]);
            targets.retain(|&label| {
                Some(label) != exit && (view.ran(label) || !shown.is_wrong_result())
            });
            targets.dedup();
            let follows = exit.into_iter().chain(targets).map(|label| Change::Follow(site, label));
            follows.chain((0..cases).map(|case| Change::DropCase(site, case))).collect()
        }
        _ => Vec::new(),
    })
}

/// Joins the blocks that only follow one another.
pub(super) fn joins(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_modules(draft, shown, |view| {
        let mut mentions = FxHashMap::<Word, u32>::default();
        let steering = body(view.module)
            .filter(|(_, it)| it.result_id.is_none() && it.class.opcode.is_control_flow());
        for id in steering.flat_map(|(_, inst)| &inst.operands).filter_map(Operand::id_ref_any) {
            *mentions.entry(id).or_default() += 1;
        }
        let jumps = body(view.module).filter(|&(site, inst)| {
            inst.class.opcode == Op::Branch
                && id_at(inst, 0).is_some_and(|target| mentions[&target] == 1)
                && merge_of(&view.module.functions[site.func].blocks[site.block]).is_none()
        });
        jumps.map(|(site, _)| Change::Join(site)).collect()
    })
}

/// Replaces loads by what was last stored through the same pointer.
pub(super) fn forwards(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    let mut stored = FxHashMap::default();
    for_insts(draft, shown, |view, site, inst| {
        let place = (view.shader, site.func, id_at(inst, 0)?);
        match inst.class.opcode {
            Op::Load => Some(Change::Bypass(site, *stored.get(&place)?)),
            Op::Store => stored.insert(place, id_at(inst, 1)?).and(None),
            _ => None,
        }
    })
}

/// Replaces an instruction by an operand, or by an operand of one, of the same type.
pub(super) fn bypasses(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, shown, |view, site, inst| {
        let ids = |inst: &Instruction| {
            inst.operands.iter().filter_map(Operand::id_ref_any).collect::<Vec<_>>()
        };
        let other_typed =
            ids(inst).into_iter().filter(|&id| view.defs.type_of(id) != inst.result_type);
        let beyond = other_typed
            .filter_map(|id| view.defs.get(id))
            .filter(|it| !view.is_pointer(it))
            .flat_map(ids);
        let mut fitting: Vec<Word> = ids(inst).into_iter().chain(beyond).collect();
        fitting.retain(|&id| {
            inst.result_type.is_some()
                && view.defs.type_of(id) == inst.result_type
                && !view.is_constant(id)
                && view.defs.opcode(id) != Some(Op::Function)
        });
        fitting.dedup();
        fitting.into_iter().map(move |id| Change::Bypass(site, id))
    })
}

/// Makes large constant operands 1, and indices 0.
pub(super) fn constants(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_insts(draft, shown, |view, site, inst| {
        let is_chain = matches!(inst.class.opcode, Op::AccessChain | Op::InBoundsAccessChain);
        let changes = (0..inst.operands.len()).filter_map(|at| {
            let id = id_at(inst, at).filter(|&id| view.defs.opcode(id) == Some(Op::Constant))?;
            (view.defs.opcode(view.defs.type_of(id)?)? == Op::TypeInt).then_some(())?;
            match view.defs.bits(id)? {
                1.. if is_chain => Some(Change::Constant(site, at, 0)),
                9.. => Some(Change::Constant(site, at, 1)),
                _ => None,
            }
        });
        changes.collect::<Vec<_>>()
    })
}

/// Makes a store write one of the values that its own value was computed from.
pub(super) fn earlier_values(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    const DEPTHS: [usize; 3] = [16, 6, 3];
    for_insts(draft, shown, |view, site, inst| {
        let Some(value) = id_at(inst, 1).filter(|_| inst.class.opcode == Op::Store) else {
            return Vec::new();
        };
        let source = |&id: &Word| {
            let operands = view.defs.get(id)?.operands.iter().filter_map(Operand::id_ref_any);
            operands
                .filter(|&it| {
                    it < id
                        && view.defs.type_of(it) == view.defs.type_of(id)
                        && !view.is_constant(it)
                })
                .max()
        };
        let chain: Vec<Word> =
            std::iter::successors(Some(value), source).take(DEPTHS[0] + 1).collect();
        DEPTHS
            .iter()
            .filter_map(|&depth| Some(Change::Operand(site, 1, *chain.get(depth)?)))
            .collect()
    })
}

/// Drops capabilities, extensions, modes and decorations, all of which the validator may insist on.
pub(super) fn declarations(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_modules(draft, shown, |view| {
        let module = view.module;
        let essential = |inst: &Instruction| {
            inst.operands.iter().any(|operand| match *operand {
                Operand::Capability(capability) => capability == Capability::Shader,
                Operand::Decoration(decoration) => ESSENTIAL.contains(&decoration),
                _ => is_size_mode(inst),
            })
        };
        let sections = [
            (Section::Annotations, &module.annotations),
            (Section::Modes, &module.execution_modes),
            (Section::Capabilities, &module.capabilities),
            (Section::Extensions, &module.extensions),
        ];
        let all = sections
            .into_iter()
            .flat_map(|(section, insts)| insts.iter().map(move |inst| (section, inst)));
        all.filter(|(_, inst)| !essential(inst))
            .map(|(section, inst)| Change::Drop(section, inst.clone()))
            .collect()
    })
}

/// Decorations that say where data is. An older validator does not miss all of them.
const ESSENTIAL: [Decoration; 10] = [
    Decoration::ArrayStride,
    Decoration::Binding,
    Decoration::Block,
    Decoration::BufferBlock,
    Decoration::BuiltIn,
    Decoration::ColMajor,
    Decoration::DescriptorSet,
    Decoration::MatrixStride,
    Decoration::Offset,
    Decoration::RowMajor,
];

/// Shorter structs and arrays.
pub(super) fn types(draft: &Draft, shown: &Shown) -> Vec<Edit> {
    for_modules(draft, shown, |view| {
        let shorter = view.module.types_global_values.iter().filter_map(|inst| {
            let length = match inst.class.opcode {
                Op::TypeStruct => (inst.operands.len() as u64).checked_sub(1)?,
                Op::TypeArray => view.defs.bits(id_at(inst, 1)?)? / 2,
                _ => return None,
            };
            Some(Change::Shorten(inst.result_id?, length)).filter(|_| length > 0)
        });
        shorter.collect()
    })
}
