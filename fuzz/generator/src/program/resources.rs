//! The images of a program and its memory behind device addresses, and their part of the launch.

use std::collections::BTreeMap;

use strum::VariantArray;
use warpcheck_ir::image::{self, Image, ImageDecl, ImageUse};
use warpcheck_ir::launch::{
    Buffer, BufferId, Descriptor, Element, Launch, Pipeline, Position, Slot,
};
use warpcheck_ir::{Access, DeviceDecl, Global, GlobalKind, Prim, Scalar, Type, Value};

use super::Gen;
use super::inputs::Sampler;
use super::io::PARAMETERS;

/// Images take the bindings from here on, two each, clear of those of buffers.
const FIRST_BINDING: u32 = 16;
/// The most heaps in a program.
const HEAPS: u32 = 4;

/// An image as a program declares it and the launch binds it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Texture {
    pub global: Global,
    pub declared: ImageDecl,
    pub image: Image,
    /// The first level that is bound.
    pub level: u32,
    pub sampler: image::Sampler,
    /// The set of commuting atomics that all invocations apply to it, if they share its texels.
    pub contended: Option<usize>,
}

impl Texture {
    /// The levels that the program sees.
    pub fn levels(self) -> u32 {
        if matches!(self.declared.usage, ImageUse::Sampled(_)) {
            self.image.levels - self.level
        } else {
            1
        }
    }
}

/// What the records of a heap are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    /// Each is an invocation's own.
    Records,
    /// The same, for atomics alone.
    Counters,
    /// Each starts with the address of another, and none is written.
    Links,
}

/// Records that only a device address leads to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Heap {
    /// One record at an address.
    pub record: Global,
    /// All of them, from the first one's address on.
    pub all: Global,
    pub count: u32,
    pub stride: u32,
    /// What divides the address of each record.
    pub align: u32,
    pub contents: Contents,
    /// Its place among the addresses in a buffer; `None` if the push constants hold its address.
    entry: Option<u32>,
}

impl Gen<'_, '_> {
    /// The slot of the next image, and one beside it for a sampler.
    pub fn image_slots(&self) -> [Slot; 2] {
        [0, 1].map(|half| Slot {
            set: 0,
            binding: FIRST_BINDING + 2 * self.io.textures.len() as u32 + half,
        })
    }

    /// A heap of this kind, or at times a new one of `count` records of the type that `draw` gives.
    pub fn heap(
        &mut self,
        contents: Contents,
        count: u32,
        draw: fn(&mut Self) -> Type,
    ) -> Option<Heap> {
        let known =
            Vec::from_iter(self.io.heaps.iter().copied().filter(|it| it.contents == contents));
        let number = self.io.heaps.len() as u32;
        if number == HEAPS || !known.is_empty() && self.dice.chance(70) {
            return self.dice.among(&known);
        }
        let is_pushed = self.io.heaps.iter().all(|it| it.entry.is_some())
            && !self.plan.config.avoids("push")
            && self.dice.chance(60);
        if !is_pushed && self.io.named("addresses").is_none() {
            let address = self.dice.pick([Type::I64, Type::vector(Scalar::I32, 2)]);
            let table = self.module.pool.types.array(address, Some(HEAPS));
            self.bind("addresses", table, Access::Read, 0)?;
        }
        let ty = draw(self);
        let (array, facts) =
            (self.module.pool.types.array(ty, None), self.module.pool.types.facts(ty));
        // Vulkan asks only for the alignment of the widest scalar.
        let widest =
            Scalar::VARIANTS.iter().filter(|&&it| facts.holds(it)).map(|it| it.bytes()).max();
        let align = widest.filter(|_| self.dice.chance(50)).unwrap_or(facts.align);
        let kind = GlobalKind::Device(DeviceDecl { align, coherent: self.dice.chance(20) });
        let [record, all] = [("record", ty), ("records", array)]
            .map(|(name, ty)| self.module.add_global(name, ty, kind));
        let stride = facts.size.next_multiple_of(facts.align);
        let heap = Heap {
            record,
            all,
            count,
            stride,
            align,
            contents,
            entry: (!is_pushed).then_some(number),
        };
        self.io.heaps.push(heap);
        Some(heap)
    }

    /// The address of the first record of `heap`.
    pub fn address_of(&mut self, heap: Heap) -> Option<Value> {
        let (holder, field) = match heap.entry {
            Some(entry) => (self.io.named("addresses")?, entry),
            None => (self.parameters(1), PARAMETERS as u32),
        };
        let field = self.word(field);
        let held = self.b().load(holder, &[field]);
        Some(self.convert(Prim::Bitcast, held, Type::I64))
    }

    /// Adds the images and heaps to `launch`, and gives a pipeline that has them.
    pub(super) fn resources(
        &self,
        launch: &mut Launch,
        buffers: &BTreeMap<Global, BufferId>,
        sampler: &mut Sampler<'_>,
    ) -> Pipeline {
        let mut pipeline = Pipeline::new("", "");
        for texture in &self.io.textures {
            let (name, slot) =
                (format!("image{}", texture.declared.slot.binding), texture.declared.slot);
            let buffer = launch.buffers.push(Buffer::of_image(
                name,
                texture.image,
                sampler.texels(texture.image),
            ));
            match texture.declared.usage {
                ImageUse::Storage(_) => pipeline.bind(slot, Descriptor::Image, buffer),
                ImageUse::Sampled(with) => {
                    pipeline.bind(slot, Descriptor::Sampled, buffer);
                    pipeline.samplers.extend(with.map(|slot| (slot, vec![texture.sampler])));
                }
            }
            pipeline
                .bindings
                .entry(slot)
                .and_modify(|binding| binding.views[0].level = texture.level);
        }
        for (number, heap) in self.io.heaps.iter().enumerate() {
            // No record is aligned further than it says, or is the start of its buffer.
            let mut bytes =
                vec![0; (heap.align + heap.count * heap.stride).next_multiple_of(4) as usize];
            sampler.fill(
                &self.module.pool.types,
                self.module.globals[heap.all].ty,
                None,
                &mut bytes[heap.align as usize..],
            );
            let buffer =
                launch.buffers.push(Buffer::new(format!("heap{number}"), Element::U32, bytes));
            let record = |index: u32| Position { buffer, offset: heap.align + index * heap.stride };
            for index in (0..heap.count).filter(|_| heap.contents == Contents::Links) {
                let next = sampler.word(super::Domain::Between(0, heap.count - 1));
                launch.buffers[buffer].addresses.insert(record(index).offset, record(next));
            }
            match heap.entry.zip(self.io.named("addresses")) {
                Some((entry, table)) => {
                    launch.buffers[buffers[&table]].addresses.insert(8 * entry, record(0))
                }
                None => pipeline.addresses.insert(4 * PARAMETERS as u32, record(0)),
            };
        }
        pipeline
    }
}
