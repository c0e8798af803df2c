//! The cooperative matrices of a module, and whether a device has them.

use std::collections::BTreeMap;

use spirv::{CooperativeMatrixOperands as Operands, Op, Scope};
use warpcheck_ir::launch::Element;
use warpcheck_ir::spirv::{Spirv, SpirvVersion};
use warpcheck_ir::{Cooperative, Product, Role, Scalar};

fn op(words: &[u32]) -> Option<Op> {
    Op::from_u32(words[0] & 0xffff)
}

pub(crate) fn has_matrices(module: &Spirv) -> bool {
    let mut declarations = module.instructions().map(op).take_while(|&op| op != Some(Op::Function));
    declarations.any(|op| op == Some(Op::TypeCooperativeMatrixKHR))
}

/// Matrices need full subgroups, which a module before SPIR-V 1.6 gets only if its pipeline asks.
pub(crate) fn must_ask_for_full_subgroups(module: &Spirv) -> bool {
    module.version() < SpirvVersion::V1_6 && has_matrices(module)
}

/// Names the first matrix or product of `module` that is none of `products`.
pub(crate) fn check(
    module: &Spirv,
    constants: &BTreeMap<u32, u32>,
    products: &[Product],
) -> Result<(), String> {
    let (mut scalars, mut matrices) = (BTreeMap::new(), BTreeMap::new());
    for words in module.instructions() {
        match (op(words), &words[1..]) {
            (Some(Op::TypeInt), &[id, bits, _]) => {
                scalars.extend(Scalar::int(bits).map(|it| (id, it)))
            }
            (Some(Op::TypeFloat), &[id, bits]) => {
                let all = [Scalar::F16, Scalar::F32, Scalar::F64].into_iter();
                scalars.extend(all.filter(|it| it.bits() == bits).map(|it| (id, it)));
            }
            (Some(Op::TypeCooperativeMatrixKHR), &[id, element, scope, rows, columns, role]) => {
                let small = |id| u8::try_from(*constants.get(&id)?).ok();
                let read = || {
                    small(scope).filter(|&scope| scope == Scope::Subgroup as u8)?;
                    let (scalar, role) =
                        (*scalars.get(&element)?, Role::from_repr(small(role)?.into())?);
                    Some(Cooperative { scalar, rows: small(rows)?, columns: small(columns)?, role })
                };
                let matrix = read().ok_or("a cooperative matrix of that scope, size or type")?;
                products
                    .iter()
                    .find(|it| it.matrix(matrix.role) == Some(matrix))
                    .ok_or_else(|| matrix.to_string())?;
                matrices.insert(id, matrix);
            }
            (Some(Op::CooperativeMatrixMulAddKHR), &[ty, id, a, b, c, ref flags @ ..]) => {
                let [Some(a), Some(b), Some(c), Some(result)] =
                    [a, b, c, ty].map(|id| matrices.get(&id).copied())
                else {
                    continue;
                };
                let flags = flags.first().copied().unwrap_or(0);
                let all = [a, b, c, result];
                let wanted = Product {
                    rows: a.rows.into(),
                    columns: b.columns.into(),
                    inner: a.columns.into(),
                    elements: std::array::from_fn(|at| {
                        Element::of(all[at].scalar, flags >> at & 1 == 1)
                    }),
                    saturates: flags & Operands::SATURATING_ACCUMULATION_KHR.bits() != 0,
                };
                if !products.contains(&wanted) {
                    return Err(format!(
                        "the product of {a} and {b} into {result}, with those signs"
                    ));
                }
                matrices.insert(id, result);
            }
            (Some(op), &[ty, id, ..])
                if !matches!(
                    op,
                    Op::Store | Op::CooperativeMatrixStoreKHR | Op::Switch | Op::Line
                ) =>
            {
                matrices.extend(
                    matrices.get(&ty).map(|&matrix| (id, matrix)).filter(|_| !op.is_type()),
                );
            }
            _ => {}
        }
    }
    Ok(())
}
