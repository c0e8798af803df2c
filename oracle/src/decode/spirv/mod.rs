//! Decodes SPIR-V from its words, with no help from the compiler's reader or its libraries' grammar.
//!
//! Any words are safe to pass. What the decoder needs in order to run is checked, and a failure is
//! reported as invalid input with its instruction; it is no validator. Something that it does not know
//! is reported only if the entry point uses it.

mod addresses;
mod control;
mod declare;
mod glsl;
mod images;
mod matrices;
mod memory;
mod ops;
mod parse;
mod relaxed;
mod sharing;
mod show;
mod subgroup;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::StorageClass;
use warpcheck_ir::spirv::Spirv;
use warpcheck_ir::{Scalar, Type, Types};

use self::control::{Frame, Graph};
use self::images::Handle;
use self::parse::{Inst, Parsed};
use self::sharing::is_coherent;
pub(super) use self::show::{op_name, site};
use super::builder::{Builder, Typed};
use super::place::Layout;
use super::{Decoded, invalid};
use crate::code::{Code, Leaf, Span, Widening};
use crate::outcome::Reason;
use crate::trace::ValueKey;

/// A SPIR-V type.
#[derive(Clone, Copy, Debug)]
struct Shape {
    /// As values have it, and memory that is not laid out explicitly.
    natural: Type,
    /// With the offsets and strides that its decorations give.
    explicit: Type,
    /// For a pointer: its storage class and the id of what it points to.
    pointer: Option<(StorageClass, u32)>,
    /// For an array: the id of its element type.
    element: Option<u32>,
    /// How its integers are extended from relaxed precision.
    widening: Widening,
    /// Some member inside it has relaxed precision.
    holds_relaxed: bool,
    /// Some member inside it is coherent.
    holds_coherent: bool,
    /// What it is, or for an array what each element is, if that is an image or a sampler.
    handle: Option<Handle>,
}

/// What a pointer points to.
#[derive(Clone, Copy, Debug)]
enum Target {
    Memory(Type, Layout),
    /// This many buffers, each holding this type.
    Descriptors(u32, Type),
}

/// A SPIR-V value. It always has as many leaves as its type.
#[derive(Clone, Copy, Debug)]
struct Value {
    typed: Typed,
    type_id: u32,
    /// What it points to, where its type does not say it all.
    target: Option<Target>,
    /// What it points to has relaxed precision.
    relaxed: bool,
    /// Whether it leads to or through something coherent, if it is known to point into a buffer or an image.
    coherent: Option<bool>,
    /// It points into an array of buffers, and nothing on its way is `NonUniform`.
    must_be_uniform: bool,
}

#[derive(Clone, Debug)]
enum Entity<'a> {
    Shape(Shape),
    Value(Value),
    /// A variable that gets its region when it is first used.
    Variable(Inst<'a>),
    Glsl,
    NonSemantic,
    /// Using it gives this.
    Refused(Reason),
}

struct Decoder<'a, 'b> {
    shader: &'a Spirv,
    parsed: &'a Parsed<'a>,
    b: Builder<'b>,
    types: Types,
    ids: FxHashMap<u32, Entity<'a>>,
    /// The ids of the members' types, for each struct.
    fields: FxHashMap<u32, &'a [u32]>,
    /// The instruction being decoded, if it has relaxed precision.
    relaxing: Option<spirv::Op>,
    /// Workgroup memory is made of blocks with explicit layouts.
    explicit_workgroup: bool,
    /// The fast-math flags that the entry point makes the default for a type.
    fast_math: Vec<(Scalar, u32)>,
    graphs: FxHashMap<u32, Rc<Graph>>,
    /// The calls that are being inlined, the entry point first.
    frames: Vec<Frame<'a>>,
}

fn unsupported<T>(what: impl Into<String>) -> Decoded<T> {
    Err(Reason::Unsupported(what.into()))
}

pub(super) fn decode(shader: &Spirv, b: Builder<'_>) -> Decoded<Code> {
    let parsed = Parsed::new(shader)?;
    let mut decoder = Decoder {
        shader,
        parsed: &parsed,
        b,
        types: Types::default(),
        ids: FxHashMap::with_capacity_and_hasher(shader.words().len() / 4, Default::default()),
        fields: FxHashMap::default(),
        relaxing: None,
        explicit_workgroup: false,
        fast_math: Vec::new(),
        graphs: FxHashMap::default(),
        frames: Vec::new(),
    };
    let entry = decoder.declare_all()?;
    decoder.b.forget_declarations();
    decoder.inline_all(entry)?;
    Ok(decoder.b.finish())
}

impl Decoder<'_, '_> {
    /// Adds `inst` to the reason why it is invalid.
    fn located<T>(&self, inst: Inst<'_>, result: Decoded<T>) -> Decoded<T> {
        result.map_err(|reason| match reason {
            Reason::Invalid(problem) => Reason::Invalid(format!(
                "{} at word {}: {problem}",
                site(self.shader, inst.at),
                inst.at
            )),
            other => other,
        })
    }

    fn shape(&self, id: u32) -> Decoded<Shape> {
        match self.ids.get(&id) {
            Some(&Entity::Shape(shape)) => Ok(shape),
            Some(Entity::Refused(reason)) => Err(reason.clone()),
            _ => invalid(format!("%{id} is no type")),
        }
    }

    /// The type of the result of `inst`.
    fn result_type(&self, inst: Inst<'_>) -> Decoded<Type> {
        Ok(self.shape(inst.word(1)?)?.natural)
    }

    fn value(&mut self, id: u32) -> Decoded<Value> {
        match self.ids.get(&id) {
            Some(&Entity::Value(value)) => Ok(value),
            Some(&Entity::Variable(inst)) => self.bind_variable(inst),
            Some(Entity::Refused(reason)) => Err(reason.clone()),
            _ => invalid(format!("%{id} is no value, or is used before it is defined")),
        }
    }

    /// The value whose id is word `index` of `inst`.
    fn operand(&mut self, inst: Inst<'_>, index: usize) -> Decoded<Typed> {
        Ok(self.operands(&[inst.word(index)?])?[0])
    }

    fn operands(&mut self, ids: &[u32]) -> Decoded<SmallVec<[Typed; 4]>> {
        let operand = |&id: &u32| {
            let Value { mut typed, type_id, .. } = self.value(id)?;
            if self.relaxing.is_some() {
                typed.value = self.relax(self.relaxing, type_id, typed.value);
            }
            Ok(typed)
        };
        ids.iter().map(operand).collect()
    }

    fn scalar(&mut self, id: u32) -> Decoded<Leaf> {
        match self.operands(&[id])?[0] {
            Typed { value, ty } if ty.as_scalar().is_some() => Ok(self.b.first(value)),
            _ => invalid(format!("%{id} is no scalar")),
        }
    }

    /// The value of a constant integer, which must fit 32 bits.
    fn number(&mut self, id: u32) -> Decoded<u32> {
        let leaf = self.scalar(id)?;
        match self.b.code.constant_bits(leaf).map(u32::try_from) {
            Some(Ok(number)) => Ok(number),
            Some(Err(_)) => Err(Reason::Limit(format!("%{id} does not fit 32 bits"))),
            None => invalid(format!("%{id} is no constant")),
        }
    }

    /// Gives the result of `inst` its leaves, without tracing it.
    fn declare_value(
        &mut self,
        inst: Inst<'_>,
        value: Span,
        target: Option<Target>,
    ) -> Decoded<Value> {
        let ty = self.result_type(inst)?;
        let fits = |scalar| self.b.code.value(value).iter().all(|leaf| leaf.scalar == scalar);
        if value.len != self.types.facts(ty).leaves
            || !ty.component().or(ty.as_cooperative().map(|it| it.scalar)).is_none_or(fits)
        {
            return invalid("its operands do not fit its result type");
        }
        let (typed, relaxed) = (Typed { value, ty }, self.is_relaxed(inst.word(2)?));
        let coherent = self.is_physical(inst.word(1)?).then_some(false);
        let value = Value {
            typed,
            type_id: inst.word(1)?,
            target,
            relaxed,
            coherent,
            must_be_uniform: false,
        };
        self.ids.insert(inst.word(2)?, Entity::Value(value));
        Ok(value)
    }

    /// Notes that the pointer `id` points to memory with the qualifiers of `source`, and its own.
    fn qualify(&mut self, id: u32, source: Value) {
        if let Some(Entity::Value(value)) = self.ids.get_mut(&id) {
            value.relaxed |= source.relaxed;
            value.must_be_uniform =
                source.must_be_uniform && !self.parsed.has(id, spirv::Decoration::NonUniform);
            value.coherent = source.coherent.map(|it| it || is_coherent(self.parsed, id));
        }
    }

    /// Whether an access chain from `base` selects a member for which `test` holds. That is given the
    /// struct's id and the member's number.
    fn chain_passes(
        &mut self,
        base: Value,
        indices: &[u32],
        test: fn(&Self, u32, Option<u32>) -> bool,
    ) -> bool {
        let mut ty = self.shape(base.type_id).ok().and_then(|it| it.pointer).map(|it| it.1);
        for &index in indices {
            let Some(id) = ty else { break };
            let Some(&fields) = self.fields.get(&id) else {
                ty = self.shape(id).ok().and_then(|shape| shape.element);
                continue;
            };
            let member = self.number(index).ok();
            if test(self, id, member) {
                return true;
            }
            ty = member.and_then(|member| fields.get(member as usize).copied());
        }
        false
    }

    fn observe(&mut self, id: u32) -> Decoded {
        if self.b.tracing && self.b.watched.is_none() && !self.frames.is_empty() {
            let value = self.value(id)?.typed.value;
            self.b.observe(ValueKey::Spirv(self.b.pipeline.shader, id), value);
        }
        Ok(())
    }

    /// Gives the result of `inst` its leaves.
    fn define(&mut self, inst: Inst<'_>, value: Span) -> Decoded {
        let value =
            if self.relaxing.is_some() { self.relax(inst.op, inst.word(1)?, value) } else { value };
        self.declare_value(inst, value, None)?;
        self.observe(inst.word(2)?)
    }

    fn define_leaves(&mut self, inst: Inst<'_>, leaves: &[Leaf]) -> Decoded {
        let value = self.b.span(leaves);
        self.define(inst, value)
    }
}
