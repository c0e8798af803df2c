//! Which device features a program needs.

use std::collections::BTreeSet;

use crate::device::Feature;
use crate::func::{Func, InstData};
use crate::image::{Dim, ImageDecl, ImageOp};
use crate::module::{FloatMode, GlobalKind, Mode, Module};
use crate::op::{AtomicOp, Builtin, Op, Prim, Scan, Scope};
use crate::types::{Scalar, Space, Type};

impl Scalar {
    /// The feature for computing with it. `bf16` needs none, since it can be lowered.
    pub fn feature(self) -> Option<Feature> {
        match self {
            Self::I8 => Some(Feature::ShaderInt8),
            Self::I16 => Some(Feature::ShaderInt16),
            Self::I64 => Some(Feature::ShaderInt64),
            Self::F16 => Some(Feature::ShaderFloat16),
            Self::F64 => Some(Feature::ShaderFloat64),
            Self::Bool | Self::I32 | Self::F32 | Self::BF16 => None,
        }
    }

    /// The feature for keeping it in `space`, beyond [`Scalar::feature`].
    pub fn storage_feature(self, space: Space) -> Option<Feature> {
        match (self.bits(), space) {
            (8, Space::Storage | Space::Device) => Some(Feature::StorageBuffer8BitAccess),
            (8, Space::Uniform) => Some(Feature::UniformAndStorageBuffer8BitAccess),
            (8, Space::Push) => Some(Feature::StoragePushConstant8),
            (16, Space::Storage | Space::Device) => Some(Feature::StorageBuffer16BitAccess),
            (16, Space::Uniform) => Some(Feature::UniformAndStorageBuffer16BitAccess),
            (16, Space::Push) => Some(Feature::StoragePushConstant16),
            _ => None,
        }
    }
}

impl Mode {
    /// The feature that allows it; `None` for a float mode of a type that has none.
    pub fn feature(self) -> Option<Feature> {
        use Feature as F;
        let (mode, scalar) = match self {
            Self::Float(mode, scalar) => (mode, scalar),
            Self::SubgroupUniformControlFlow => return Some(F::ShaderSubgroupUniformControlFlow),
            Self::MaximalReconvergence => return Some(F::ShaderMaximalReconvergence),
        };
        let by_width = match mode {
            FloatMode::RoundNearest => [
                F::ShaderRoundingModeRTEFloat16,
                F::ShaderRoundingModeRTEFloat32,
                F::ShaderRoundingModeRTEFloat64,
            ],
            FloatMode::RoundToZero => [
                F::ShaderRoundingModeRTZFloat16,
                F::ShaderRoundingModeRTZFloat32,
                F::ShaderRoundingModeRTZFloat64,
            ],
            FloatMode::PreserveSpecials => [
                F::ShaderSignedZeroInfNanPreserveFloat16,
                F::ShaderSignedZeroInfNanPreserveFloat32,
                F::ShaderSignedZeroInfNanPreserveFloat64,
            ],
            FloatMode::PreserveDenormals => [
                F::ShaderDenormPreserveFloat16,
                F::ShaderDenormPreserveFloat32,
                F::ShaderDenormPreserveFloat64,
            ],
            FloatMode::FlushDenormals => [
                F::ShaderDenormFlushToZeroFloat16,
                F::ShaderDenormFlushToZeroFloat32,
                F::ShaderDenormFlushToZeroFloat64,
            ],
        };
        [Scalar::F16, Scalar::F32, Scalar::F64]
            .iter()
            .position(|&width| width == scalar)
            .map(|index| by_width[index])
    }
}

impl AtomicOp {
    /// The feature for doing it to a `scalar` in `space`.
    pub fn feature(self, scalar: Scalar, space: Space) -> Option<Feature> {
        let memory = match space {
            Space::Workgroup => "Shared",
            Space::Image => "Image",
            _ => "Buffer",
        };
        let kind = match self {
            Self::FAdd => "AtomicAdd",
            Self::FMin | Self::FMax => "AtomicMinMax",
            _ => "Atomics",
        };
        let number = match scalar {
            Scalar::I32 => return None,
            _ if scalar.is_float() => "Float",
            _ => "Int",
        };
        format!("shader{memory}{number}{}{kind}", scalar.bits()).parse().ok()
    }
}

impl ImageDecl {
    /// The features for doing `op` to it.
    pub fn features(self, op: ImageOp) -> impl Iterator<Item = Feature> {
        let own = match op {
            ImageOp::Read if self.format.is_none() => {
                Some(Feature::ShaderStorageImageReadWithoutFormat)
            }
            ImageOp::Write if self.format.is_none() => {
                Some(Feature::ShaderStorageImageWriteWithoutFormat)
            }
            ImageOp::Atomic(op, _) => op.feature(self.texel.scalar(), Space::Image),
            _ => None,
        };
        let extended = self.format.is_some_and(|format| format.is_extended());
        let declared = [
            Some(Feature::Images),
            (self.dim == Dim::Cubes).then_some(Feature::ImageCubeArray),
            extended.then_some(Feature::ShaderStorageImageExtendedFormats),
        ];
        declared.into_iter().chain([own]).flatten()
    }
}

impl Op {
    /// The class of subgroup operations that it belongs to.
    pub fn subgroup_feature(self) -> Option<Feature> {
        Some(match self {
            Self::Builtin(builtin) if builtin >= Builtin::LaneMaskEq => Feature::SubgroupBallot,
            Self::Builtin(builtin) if builtin >= Builtin::SubgroupSize => Feature::SubgroupBasic,
            Self::Barrier(Scope::Subgroup, _) | Self::Prim(Prim::Elect) => Feature::SubgroupBasic,
            Self::Group(_, Scan::Clustered(_)) => Feature::SubgroupClustered,
            Self::Group(..) => Feature::SubgroupArithmetic,
            Self::Prim(Prim::VoteAll | Prim::VoteAny | Prim::VoteEqual) => Feature::SubgroupVote,
            Self::Prim(Prim::ShuffleLane | Prim::ShuffleXor) => Feature::SubgroupShuffle,
            Self::Prim(Prim::ShuffleUp | Prim::ShuffleDown) => Feature::SubgroupShuffleRelative,
            Self::Prim(
                Prim::QuadBroadcast | Prim::QuadSwapX | Prim::QuadSwapY | Prim::QuadSwapDiagonal,
            ) => Feature::SubgroupQuad,
            Self::Prim(prim) if prim.effect() == crate::Effect::Convergent => {
                Feature::SubgroupBallot
            }
            _ => return None,
        })
    }
}

impl Module {
    /// The features that the code calls for, whatever style it is emitted in.
    pub fn features(&self) -> BTreeSet<Feature> {
        let mut features = BTreeSet::new();
        let mut types = BTreeSet::new();
        let scalars = |ty: Type| {
            let facts = self.pool.types.facts(ty);
            <Scalar as strum::VariantArray>::VARIANTS
                .iter()
                .filter(move |&&scalar| facts.holds(scalar))
        };
        for func in self.funcs.values() {
            for data in func.all_insts().map(|inst| &func[inst]) {
                types.extend(data.args.iter().chain(&data.results).map(|&value| func.ty(value)));
                features.extend(self.inst_features(func, data).into_iter().flatten());
                if let Op::Image(op, global, _) = data.op {
                    features.extend(
                        self.globals[global].image().into_iter().flat_map(|it| it.features(op)),
                    );
                }
            }
            for global in func.globals().into_iter().map(|global| &self.globals[global]) {
                types.insert(global.ty);
                features.extend(
                    scalars(global.ty).filter_map(|scalar| scalar.storage_feature(global.space())),
                );
                if global.kind == (GlobalKind::Workgroup { zeroed: true }) {
                    features.insert(Feature::ShaderZeroInitializeWorkgroupMemory);
                } else if global.space() == Space::Device {
                    features.insert(Feature::BufferDeviceAddress);
                }
            }
        }
        if types.iter().any(|&ty| self.pool.types.facts(ty).cooperative) {
            features.extend([Feature::CooperativeMatrix, Feature::VulkanMemoryModel]);
        }
        features.extend(types.into_iter().flat_map(scalars).filter_map(|scalar| scalar.feature()));
        let modes = self.entry_points.iter().flat_map(|entry| &entry.modes);
        features.extend(modes.filter_map(|mode| mode.feature()));
        features
    }

    fn inst_features(&self, func: &Func, data: &InstData) -> [Option<Feature>; 3] {
        let first = data.results.first().or(data.args.first()).map(|&value| func.ty(value));
        let class = data.op.subgroup_feature();
        let operand = data.args.first().and_then(|&value| func.ty(value).component());
        let extended = class.is_some()
            && matches!(operand, Some(Scalar::I8 | Scalar::I16 | Scalar::I64 | Scalar::F16));
        let special = match (data.op, data.place()) {
            (Op::Atomic(op, ..), Some((root, path))) => {
                let accessed =
                    first.and_then(Type::as_scalar).zip(self.place_space(func, root, path));
                accessed.and_then(|(scalar, space)| op.feature(scalar, space))
            }
            (Op::Prim(prim), _) if prim.is_integer_dot() => Some(Feature::ShaderIntegerDotProduct),
            (Op::Prim(Prim::Broadcast | Prim::QuadBroadcast), _) => {
                let dynamic = data.args.last().is_some_and(|&lane| func.as_const(lane).is_none());
                dynamic.then_some(Feature::SubgroupBroadcastDynamicId)
            }
            _ => None,
        };
        [class, extended.then_some(Feature::ShaderSubgroupExtendedTypes), special]
    }
}
