//! What each language has of the compute language, in the terms that the generator takes.

use std::collections::BTreeSet;

use strum::VariantArray;
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::{Builtin, Prim, Scalar, Type};

use super::{Dialect, prepare, spelling};
use crate::back::forms::{Form, form};

impl Dialect {
    /// Whether it has a way to ask for `feature`, or gives it unasked.
    pub fn has(self, feature: Feature) -> bool {
        use Feature as F;
        match feature {
            F::ShaderFloat16
            | F::StorageBuffer16BitAccess
            | F::UniformAndStorageBuffer16BitAccess
            | F::StoragePushConstant16
            | F::SubgroupBasic
            | F::SubgroupVote
            | F::SubgroupArithmetic
            | F::SubgroupBallot
            | F::SubgroupShuffle
            | F::SubgroupQuad
            | F::ShaderSubgroupExtendedTypes
            | F::SubgroupSizeControl
            | F::ComputeFullSubgroups
            | F::ShaderIntegerDotProduct
            | F::Maintenance4
            | F::Images
            | F::ImageCubeArray
            | F::ShaderImageGatherExtended => true,
            F::ShaderInt16
            | F::ShaderInt64
            | F::ShaderFloat64
            | F::ShaderBufferInt64Atomics
            | F::ShaderSharedInt64Atomics
            | F::ShaderStorageImageExtendedFormats
            | F::RobustBufferAccess
            | F::RobustBufferAccess2
            | F::RobustImageAccess => self != Self::Wgsl,
            F::ShaderInt8
            | F::StorageBuffer8BitAccess
            | F::UniformAndStorageBuffer8BitAccess
            | F::StoragePushConstant8
            | F::ShaderMaximalReconvergence => matches!(self, Self::Glsl | Self::Slang),
            F::SubgroupShuffleRelative | F::ShaderZeroInitializeWorkgroupMemory => {
                !self.is_like_hlsl()
            }
            F::SubgroupClustered
            | F::ShaderSubgroupUniformControlFlow
            | F::ShaderStorageImageWriteWithoutFormat
            | F::ShaderBufferFloat32Atomics
            | F::ShaderBufferFloat32AtomicAdd
            | F::ShaderSharedFloat32Atomics
            | F::ShaderSharedFloat32AtomicAdd => self == Self::Glsl,
            _ => false,
        }
    }

    pub(super) fn has_scalar(self, scalar: Scalar) -> bool {
        scalar != Scalar::BF16 && scalar.feature().is_none_or(|feature| self.has(feature))
    }

    /// Takes from `device` the features that it lacks, and adds to a generator's list of names to `avoid` all
    /// else that [`write`](super::write) refuses.
    pub fn restrict(self, device: &mut DeviceProfile, avoid: &mut BTreeSet<String>) {
        device.features.retain(|&feature| self.has(feature));
        let all = "aliased bf16 dispatches float-modes no-contraction mixed-sign-atomics";
        let beyond_glsl = "ordered-atomics subgroup-barrier subgroup-bools any-scan combined-sampler \
                           sampled-integers storage-cube";
        let own = match self {
            Self::Wgsl => "fence push-layouts image_atomic image1d image1d_array texel_buffer",
            Self::Glsl => "",
            Self::Hlsl => "f64 narrow-after-header",
            Self::Slang => "narrow-after-header",
        };
        let lists = [all, if self == Self::Glsl { "" } else { beyond_glsl }, own];
        let prims = Prim::ALL.iter().filter(|&&prim| !self.writes(prim)).map(|prim| prim.name());
        let builtins =
            Builtin::VARIANTS.iter().filter(|&&it| spelling::builtin(self, it).is_none());
        let names = lists.into_iter().flat_map(str::split_whitespace).chain(prims);
        avoid.extend(names.chain(builtins.map(<&str>::from)).map(String::from));
    }

    /// Whether it can say `prim`, by itself or through others.
    fn writes(self, prim: Prim) -> bool {
        let subject = prim.signature().subject();
        let ty = [Type::I32, Type::F32, Type::BOOL]
            .into_iter()
            .find(|&ty| subject.is_some_and(|(_, class)| class.admits(ty)));
        form(prim) == Form::Lowered
            || prepare::has_substitute(prim)
            || spelling::of(self, prim, ty.unwrap_or(Type::F32), Type::I32).is_some()
    }
}
