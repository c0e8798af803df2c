//! Dot products of integers, whose operands must have the signedness that the instruction names.

use rspirv::spirv::{Capability, Op as Spv, PackedVectorFormat};
use warpcheck_ir::device::Feature;
use warpcheck_ir::spirv::SpirvVersion;
use warpcheck_ir::{Scalar, Type, Value};

use super::body::{Code, Ids, Val};

impl Code<'_, '_> {
    pub(super) fn integer_dot(&mut self, op: Spv, packed: bool, args: &[Value], ty: Type) -> Val {
        self.w.require(Feature::ShaderIntegerDotProduct);
        self.w.extension_before(SpirvVersion::V1_6, "SPV_KHR_integer_dot_product");
        self.w.capability(Capability::DotProduct);
        self.w.capability(match self.func.ty(args[0]) {
            _ if packed => Capability::DotProductInput4x8BitPacked,
            bytes if bytes == Type::vector(Scalar::I8, 4) => Capability::DotProductInput4x8Bit,
            _ => Capability::DotProductInputAll,
        });
        let signed = !matches!(op, Spv::UDot | Spv::UDotAccSat);
        let second = if packed { signed } else { op == Spv::SDot };
        let signs = args.iter().zip([signed, second, signed]);
        let mut operands: Ids = signs.map(|(&arg, signed)| self.get_as(arg, signed)).collect();
        operands.extend(packed.then_some(PackedVectorFormat::PackedVectorFormat4x8Bit as u32));
        let ty = self.w.signed_ty(ty, signed);
        Val { id: self.op(op, ty, &operands), signed }
    }
}
