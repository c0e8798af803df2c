//! The features that follow from what a module's instructions do, and not from its capabilities alone.
//!
//! One pass suffices, since types and constants come before their uses. The module need not be valid.

use rustc_hash::FxHashMap;
use spirv::{ExecutionMode, Op, Scope, StorageClass};

use crate::spirv::Spirv;

/// The fast-math flags `NotNaN`, `NotInf` and `NSZ`.
const DROPS_SPECIALS: u32 = 7;

/// A scalar type, or the component of a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Int(u32),
    Float(u32),
}

#[derive(Clone, Copy, Default)]
struct Shape {
    /// What it is, or for a pointer what it points to.
    number: Option<Number>,
    /// For a pointer, its storage class.
    class: Option<StorageClass>,
}

#[derive(Default)]
struct Reader {
    types: FxHashMap<u32, Shape>,
    values: FxHashMap<u32, Shape>,
    /// With their first word.
    constants: FxHashMap<u32, u32>,
    /// The ids of a type and of its default fast-math flags.
    fast_math: Vec<(u32, u32)>,
    /// The entry point and the kind of each execution mode.
    modes: Vec<(u32, ExecutionMode)>,
}

impl Reader {
    fn declare(&mut self, op: Op, words: &[u32]) {
        let plain = |number| Shape { number: Some(number), class: None };
        let of = |id| self.types.get(id).copied().unwrap_or_default();
        let (id, shape) = match (op, words) {
            (Op::TypeInt, &[id, width, ..]) => (id, plain(Number::Int(width))),
            (Op::TypeFloat, &[id, width]) => (id, plain(Number::Float(width))),
            (Op::TypeVector, [id, component, _]) => (*id, of(component)),
            (Op::TypePointer, [id, class, pointee]) => {
                (*id, Shape { class: StorageClass::from_u32(*class), ..of(pointee) })
            }
            (Op::ExecutionMode | Op::ExecutionModeId, &[entry, mode, ref operands @ ..]) => {
                let mode = ExecutionMode::from_u32(mode);
                if let (Some(ExecutionMode::FPFastMathDefault), &[ty, flags]) = (mode, operands) {
                    self.fast_math.push((ty, flags));
                }
                return self.modes.extend(mode.map(|mode| (entry, mode)));
            }
            (_, &[ty, id, ref rest @ ..]) => {
                if op.is_constant() {
                    self.constants.insert(id, rest.first().copied().unwrap_or(0));
                }
                return self.values.extend(self.types.get(&ty).map(|&shape| (id, shape)));
            }
            _ => return,
        };
        self.types.insert(id, shape);
    }

    fn atomic(&self, op: Op, words: &[u32]) -> Option<String> {
        let pointer = self.values.get(words.get(if op == Op::AtomicStore { 0 } else { 2 })?)?;
        let memory = match pointer.class {
            Some(StorageClass::Workgroup) => "Shared",
            Some(StorageClass::Image) => "Image",
            _ => "Buffer",
        };
        let kind = match op {
            Op::AtomicFAddEXT => "AtomicAdd",
            Op::AtomicFMinEXT | Op::AtomicFMaxEXT => "AtomicMinMax",
            _ => "Atomics",
        };
        match pointer.number? {
            Number::Int(width) => (width == 64).then(|| format!("shader{memory}Int64Atomics")),
            Number::Float(width) => Some(format!("shader{memory}Float{width}{kind}")),
        }
    }

    fn feature(&self, op: Op, words: &[u32]) -> Option<String> {
        let name = match (op, words) {
            (Op::GroupNonUniformRotateKHR, [_, _, _, _, _, _]) => "shaderSubgroupRotateClustered",
            (Op::GroupNonUniformBroadcast | Op::GroupNonUniformQuadBroadcast, [.., lane])
                if !self.constants.contains_key(lane) =>
            {
                "subgroupBroadcastDynamicId"
            }
            (Op::ReadClockKHR, [.., scope]) => match Scope::from_u32(*self.constants.get(scope)?) {
                Some(Scope::Device) => "shaderDeviceClock",
                _ => "shaderSubgroupClock",
            },
            (Op::FmaKHR, [ty, ..]) => return Some(format!("shaderFmaFloat{}", self.width(*ty)?)),
            (Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT, _) => {
                return self.atomic(op, words);
            }
            _ if is_between(op, Op::AtomicLoad, Op::AtomicXor) => return self.atomic(op, words),
            _ => return None,
        };
        Some(name.into())
    }

    fn width(&self, float: u32) -> Option<u32> {
        match self.types.get(&float)?.number? {
            Number::Float(width) => Some(width),
            Number::Int(_) => None,
        }
    }

    fn is_extended_group_op(&self, op: Op, words: &[u32]) -> bool {
        let shape = match (op, words) {
            (Op::GroupNonUniformAllEqual, [.., value]) => self.values.get(value),
            (Op::GroupNonUniformRotateKHR, [ty, ..]) => self.types.get(ty),
            (_, [ty, ..])
                if is_between(op, Op::GroupNonUniformElect, Op::GroupNonUniformQuadSwap) =>
            {
                self.types.get(ty)
            }
            _ => None,
        };
        let number = shape.and_then(|shape| shape.number);
        matches!(number, Some(Number::Int(8 | 16 | 64) | Number::Float(16)))
    }

    /// What the execution modes need together, and with their constants.
    fn of_modes(&self) -> impl Iterator<Item = String> {
        use ExecutionMode as M;
        let opposed = self.modes.iter().any(|&(entry, mode)| match mode {
            M::RoundingModeRTE => self.modes.contains(&(entry, M::RoundingModeRTZ)),
            M::DenormPreserve => self.modes.contains(&(entry, M::DenormFlushToZero)),
            _ => false,
        });
        let preserving = self.fast_math.iter().filter(|(_, flags)| {
            self.constants.get(flags).is_some_and(|flags| !flags & DROPS_SPECIALS != 0)
        });
        let widths = preserving.filter_map(|&(ty, _)| self.width(ty));
        widths
            .map(|width| format!("shaderSignedZeroInfNanPreserveFloat{width}"))
            .chain(opposed.then(|| "floatControlsIndependence".into()))
    }
}

fn is_between(op: Op, first: Op, last: Op) -> bool {
    (first as u32..=last as u32).contains(&(op as u32))
}

/// The Vulkan names of those features, each as often as it is needed.
pub(super) fn features(module: &Spirv) -> Vec<String> {
    let (mut reader, mut names) = (Reader::default(), Vec::new());
    for words in module.instructions() {
        let (Some(op), words) = (Op::from_u32(words[0] & 0xffff), &words[1..]) else { continue };
        reader.declare(op, words);
        names.extend(reader.feature(op, words));
        if reader.is_extended_group_op(op, words) {
            names.push("shaderSubgroupExtendedTypes".into());
        }
    }
    names.extend(reader.of_modes());
    names
}
