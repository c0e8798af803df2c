//! How accesses take part in synchronisation: `Coherent` under the GLSL450 memory model, memory operands
//! under the Vulkan one, and the scopes and semantics of both.

use spirv::{Decoration, MemoryAccess, MemorySemantics};
use warpcheck_ir::Scope;

use super::parse::{Inst, Parsed};
use super::{Decoder, Value, unsupported};
use crate::code::{Classes, Ordering, Sharing};
use crate::decode::{Decoded, invalid};

const COHERENT: [Decoration; 2] = [Decoration::Coherent, Decoration::Volatile];

/// Whether `id` itself is decorated as coherent.
pub(super) fn is_coherent(parsed: &Parsed<'_>, id: u32) -> bool {
    COHERENT.iter().any(|&decoration| parsed.has(id, decoration))
}

/// The memory operands at the start of `words`, and the words after them.
pub(super) fn split_memory_operands(words: &[u32]) -> (&[u32], &[u32]) {
    let mask = MemoryAccess::from_bits_truncate(words.first().copied().unwrap_or(0));
    let with_operand = MemoryAccess::ALIGNED
        | MemoryAccess::MAKE_POINTER_AVAILABLE
        | MemoryAccess::MAKE_POINTER_VISIBLE;
    words.split_at(words.len().min(1 + (mask & with_operand).bits().count_ones() as usize))
}

impl Decoder<'_, '_> {
    /// Whether a member of the struct `type_id` is coherent: the one given, or else any.
    pub(super) fn has_coherent_member(&self, type_id: u32, member: Option<u32>) -> bool {
        let mut all = COHERENT.iter().flat_map(|&it| self.parsed.decorated(type_id, it));
        all.any(|(decorated, _)| member.is_none() || decorated == member)
    }

    /// That of an access through `pointer` with these memory `operands`. `publish` is the bit that makes
    /// it available or visible.
    pub(super) fn sharing(
        &mut self,
        pointer: Value,
        operands: &[u32],
        publish: MemoryAccess,
    ) -> Decoded<Sharing> {
        if !self.b.code.vulkan_memory_model {
            let pointee = self.shape(pointer.type_id)?.pointer.map(|(_, id)| self.shape(id));
            let mixed = pointee.transpose()?.is_some_and(|shape| shape.holds_coherent);
            let known = pointer.coherent.filter(|&coherent| coherent || !mixed);
            return Ok(known.map_or(Sharing::ByRegion, Sharing::of_memory));
        }
        let mask = MemoryAccess::from_bits_truncate(operands.first().copied().unwrap_or(0));
        if !mask.contains(MemoryAccess::NON_PRIVATE_POINTER) {
            return Ok(Sharing::Private);
        }
        if !mask.contains(publish) {
            return Ok(Sharing::Within(Scope::Invocation));
        }
        let before = (MemoryAccess::ALIGNED | MemoryAccess::MAKE_POINTER_AVAILABLE) - publish;
        match operands.get(1 + (mask & before).bits().count_ones() as usize) {
            Some(&id) => self.scope(id).map(Sharing::Within),
            None => invalid("a memory operand has no scope"),
        }
    }

    pub(super) fn scope(&mut self, id: u32) -> Decoded<Scope> {
        Ok(match spirv::Scope::from_u32(self.number(id)?) {
            Some(spirv::Scope::Invocation) => Scope::Invocation,
            Some(spirv::Scope::Subgroup) => Scope::Subgroup,
            Some(spirv::Scope::Workgroup) => Scope::Workgroup,
            Some(spirv::Scope::Device | spirv::Scope::QueueFamily | spirv::Scope::CrossDevice) => {
                Scope::Device
            }
            _ => return unsupported("that scope"),
        })
    }

    /// The scope and the semantics in words `index` and `index + 1` of `inst`.
    pub(super) fn ordering(&mut self, inst: Inst<'_>, index: usize) -> Decoded<Ordering> {
        let scope = self.scope(inst.word(index)?)?;
        let bits = MemorySemantics::from_bits_truncate(self.number(inst.word(index + 1)?)?);
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        let classes = |order: MemorySemantics| Classes {
            workgroup: bits.intersects(order | both)
                && bits.contains(MemorySemantics::WORKGROUP_MEMORY),
            buffers: bits.intersects(order | both)
                && bits.contains(MemorySemantics::UNIFORM_MEMORY),
            images: bits.intersects(order | both) && bits.contains(MemorySemantics::IMAGE_MEMORY),
        };
        Ok(Ordering {
            scope,
            acquire: classes(MemorySemantics::ACQUIRE),
            release: classes(MemorySemantics::RELEASE),
            makes_available: bits.contains(MemorySemantics::MAKE_AVAILABLE),
            makes_visible: bits.contains(MemorySemantics::MAKE_VISIBLE),
        })
    }
}
