//! Atomics, barriers, and reductions over a subgroup.

use warpcheck_ir::device::Feature;
use warpcheck_ir::{
    AtomicOp, Combine, GlobalData, InstData, Memory, Op, Order, Prim, Scalar, Scan, Scope,
    Semantics, Type, Value,
};

use super::{Body, GLOBALS};
use crate::source::Dialect::{Glsl, Hlsl, Slang, Wgsl};
use crate::source::text::expr::{Binding, Expr, Facts, Sign, listed};
use crate::source::text::globals::atomic_sign;
use crate::source::text::stmt::Stmt;
use crate::source::{Result, lacks, spelling};

/// What an atomic works on.
pub(super) enum Cell {
    Place(Expr),
    /// An image and a position in it, as the arguments of a GLSL function.
    Texel(Expr),
}

/// The scope, storage and order arguments of `GL_KHR_memory_scope_semantics`.
fn stated(Semantics { scope, order, memory }: Semantics) -> String {
    let scope = match scope {
        Scope::Invocation => "Invocation",
        Scope::Subgroup => "Subgroup",
        Scope::Workgroup => "Workgroup",
        Scope::Device => "Device",
    };
    let storage = match memory {
        Memory::None => "gl_StorageSemanticsNone",
        Memory::Shared => "gl_StorageSemanticsShared",
        Memory::Buffers => "gl_StorageSemanticsBuffer | gl_StorageSemanticsImage",
        Memory::All => {
            "gl_StorageSemanticsBuffer | gl_StorageSemanticsImage | gl_StorageSemanticsShared"
        }
    };
    let order = match order {
        Order::Relaxed => "Relaxed",
        Order::Acquire => "Acquire",
        Order::Release => "Release",
        Order::AcqRel => "AcquireRelease",
    };
    format!("gl_Scope{scope}, {storage}, gl_Semantics{order}")
}

impl Body<'_, '_> {
    /// Notes the extensions for `op`, if it has to do with subgroups.
    pub(super) fn need_subgroups(&mut self, op: Op) {
        let Some(feature) = op.subgroup_feature() else { return };
        self.w.extensions.extend([
            "subgroups",
            match feature {
                Feature::SubgroupVote => "GL_KHR_shader_subgroup_vote",
                Feature::SubgroupArithmetic => "GL_KHR_shader_subgroup_arithmetic",
                Feature::SubgroupBallot => "GL_KHR_shader_subgroup_ballot",
                Feature::SubgroupShuffle => "GL_KHR_shader_subgroup_shuffle",
                Feature::SubgroupShuffleRelative => "GL_KHR_shader_subgroup_shuffle_relative",
                Feature::SubgroupClustered => "GL_KHR_shader_subgroup_clustered",
                Feature::SubgroupQuad => "GL_KHR_shader_subgroup_quad",
                _ => "GL_KHR_shader_subgroup_basic",
            },
        ]);
    }

    /// Checks that lanes can pass a `ty` to one another.
    pub(super) fn need_shared(&mut self, ty: Type) -> Result<()> {
        self.w.extensions.extend(match ty.component() {
            Some(Scalar::Bool) if self.dialect() == Wgsl => {
                return lacks("a subgroup op on booleans");
            }
            Some(Scalar::I8) => Some("GL_EXT_shader_subgroup_extended_types_int8"),
            Some(Scalar::I16) => Some("GL_EXT_shader_subgroup_extended_types_int16"),
            Some(Scalar::I64) => Some("GL_EXT_shader_subgroup_extended_types_int64"),
            Some(Scalar::F16) => Some("GL_EXT_shader_subgroup_extended_types_float16"),
            _ => None,
        });
        Ok(())
    }

    pub(super) fn group(&mut self, combine: Combine, scan: Scan, value: Value) -> Result<Expr> {
        let op = Op::Group(combine, scan);
        let Some((template, sign)) = spelling::group(self.dialect(), combine, scan) else {
            return lacks(format!("the op {}<{combine}>", op.name()));
        };
        let value = self.take(value);
        let (ty, sign) = (value.ty, sign.unwrap_or(value.sign));
        self.need_subgroups(op);
        self.need_shared(ty)?;
        let value = self.w.signed(value, sign);
        let expr = self.filled(&template, vec![value], ty, sign);
        Ok(Expr { facts: Facts { acts: true, varies: true, ..expr.facts }, ..expr })
    }

    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        semantics: Semantics,
        data: &InstData,
    ) -> Result<Option<Expr>> {
        let (operands, place) = (self.take_all(&data.args[..op.operands()]), self.place(data)?);
        if self.dialect() == Wgsl && !place.is_atomic {
            return lacks("an atomic on a float, or on a lane of a vector");
        }
        self.atomic_on(Cell::Place(place.expr), (op, semantics), operands, data)
    }

    pub(super) fn atomic_on(
        &mut self,
        cell: Cell,
        (op, semantics): (AtomicOp, Semantics),
        operands: Vec<Expr>,
        data: &InstData,
    ) -> Result<Option<Expr>> {
        let (Cell::Place(target) | Cell::Texel(target)) = &cell;
        let (ty, sign, dialect) = (target.ty, target.sign, self.dialect());
        if atomic_sign(op).is_some_and(|it| it != sign) {
            return lacks("an atomic minimum or maximum of another sign than its image has");
        } else if dialect != Glsl
            && (semantics.order != Order::Relaxed || ty.component().is_some_and(Scalar::is_float))
        {
            return lacks("an atomic that orders other accesses, or one on a float");
        }
        // The expected value comes first everywhere.
        let mut args = Vec::new();
        for mut operand in operands.into_iter().rev() {
            if op == AtomicOp::Sub && dialect != Wgsl {
                operand = self.prim(Prim::Neg, vec![operand], ty)?;
            }
            args.push(self.w.signed(operand, sign));
        }
        self.flush(GLOBALS);
        let name = match op {
            AtomicOp::Load | AtomicOp::Or if dialect.is_like_hlsl() => "Or",
            AtomicOp::Store if dialect.is_like_hlsl() => "Exchange",
            AtomicOp::Load => "Load",
            AtomicOp::Store => "Store",
            AtomicOp::Exchange => "Exchange",
            AtomicOp::CompareExchange if dialect == Wgsl => {
                return Ok(Some(self.strong_exchange(target, args)));
            }
            AtomicOp::CompareExchange if dialect == Glsl => "CompSwap",
            AtomicOp::CompareExchange => "CompareExchange",
            AtomicOp::Sub if dialect == Wgsl => "Sub",
            AtomicOp::Add | AtomicOp::Sub | AtomicOp::FAdd => "Add",
            AtomicOp::And => "And",
            AtomicOp::Or => "Or",
            AtomicOp::Xor => "Xor",
            AtomicOp::UMin | AtomicOp::SMin | AtomicOp::FMin => "Min",
            AtomicOp::UMax | AtomicOp::SMax | AtomicOp::FMax => "Max",
        };
        let is_used = data.results.first().is_some_and(|&it| self.uses[it] > 0);
        args.insert(0, target.clone());
        let mut old = None;
        let text = match (dialect, &cell) {
            (Wgsl, _) => format!("atomic{name}(&{})", listed(&args)),
            (Glsl, Cell::Place(_)) => {
                format!("atomic{name}({}{})", listed(&args), self.glsl_semantics(op, semantics, ty))
            }
            (Glsl, Cell::Texel(_)) => format!(
                "imageAtomic{name}({}{})",
                listed(&args),
                self.glsl_semantics(op, semantics, ty)
            ),
            (Hlsl | Slang, _) => {
                args.extend((op == AtomicOp::Load).then(|| self.w.zero(ty, sign)));
                if is_used || op <= AtomicOp::CompareExchange {
                    let name = self.w.named("old");
                    args.push(old.insert(self.declare(name, ty, sign, None)).clone());
                }
                format!("Interlocked{name}({})", listed(&args))
            }
        };
        if is_used && old.is_none() || dialect == Wgsl && op == AtomicOp::Load {
            let facts = Facts { acts: true, varies: true, ..Facts::of(&args) };
            return Ok(Some(Expr::new(text, Binding::Postfix, ty, sign, facts)));
        }
        self.out.push(Stmt::Act(text));
        Ok(old.filter(|_| is_used))
    }

    /// The arguments after the values. With none, an atomic is relaxed and has the widest scope.
    fn glsl_semantics(&mut self, op: AtomicOp, semantics: Semantics, ty: Type) -> String {
        self.w.extensions.extend(match ty {
            Type::I32 => &[][..],
            Type::I64 => &["GL_EXT_shader_atomic_int64"],
            Type::F32 | Type::F64 if op <= AtomicOp::FAdd => &["GL_EXT_shader_atomic_float"],
            _ => &["GL_EXT_shader_atomic_float", "GL_EXT_shader_atomic_float2"],
        });
        if semantics.order == Order::Relaxed && op > AtomicOp::Store {
            return String::new();
        }
        self.w.extensions.insert("GL_KHR_memory_scope_semantics");
        let failed = if op == AtomicOp::CompareExchange {
            ", gl_StorageSemanticsNone, gl_SemanticsRelaxed"
        } else {
            ""
        };
        format!(", {}{failed}", stated(semantics))
    }

    /// WGSL's exchange may fail for no reason, so it is tried again while the value is the expected one.
    fn strong_exchange(&mut self, place: &Expr, args: Vec<Expr>) -> Expr {
        let pointer = Expr { text: format!("&{}", place.text), ..place.clone() };
        let pointer = self.bind(pointer, warpcheck_ir::Attrs::NONE).text;
        let args = Vec::from_iter(args.into_iter().map(|it| self.settled(it)));
        let (name, tried) = (self.w.named("old"), self.w.named("tried"));
        let old = self.declare(name, place.ty, place.sign, None);
        let text = format!("let {tried} = atomicCompareExchangeWeak({pointer}, {})", listed(&args));
        let ends = format!("{tried}.exchanged || {} != {}", old.text, args[0].text);
        self.out.push(Stmt::nest(
            "loop",
            vec![
                Stmt::Label(text + ";"),
                Stmt::Act(format!("{} = {tried}.old_value", old.text)),
                Stmt::when(
                    Expr::new(ends, Binding::Or, Type::BOOL, Sign::Unsigned, Facts::VARIES),
                    vec![Stmt::Break],
                ),
            ],
        ));
        old
    }

    /// A barrier at which all of a scope `waits`, or a fence.
    pub(super) fn barrier(&mut self, waits: Option<Scope>, semantics: Semantics) -> Result<()> {
        let is_shared = |it: &GlobalData| it.image().is_some_and(|it| it.coherent);
        let has_images = self.w.module.globals.values().any(is_shared);
        let is_wide = semantics.scope == Scope::Device;
        let calls: &[&str] = match (self.dialect(), waits, semantics.memory) {
            (Glsl, Some(Scope::Subgroup), _) => &["subgroupBarrier"],
            (_, Some(Scope::Subgroup), _) => return lacks("a barrier for one subgroup"),
            (Wgsl, None, _) => return lacks("a fence"),
            (Wgsl, _, Memory::None | Memory::Shared) => &["workgroupBarrier"],
            (Wgsl, ..) if is_wide => {
                return lacks("a barrier that orders memory for the whole device");
            }
            (Wgsl, _, memory) => {
                let all = &["workgroupBarrier", "storageBarrier", "textureBarrier"];
                &all[usize::from(memory == Memory::Buffers)..2 + usize::from(has_images)]
            }
            (Glsl, Some(_), Memory::None | Memory::Shared) => &["barrier"],
            (Glsl, Some(_), _) if is_wide => &["memoryBarrier", "barrier"],
            (Glsl, Some(_), _) => &["groupMemoryBarrier", "barrier"],
            (Glsl, None, Memory::Shared) => &["memoryBarrierShared"],
            (Glsl, None, _) if is_wide => &["memoryBarrier"],
            (Glsl, None, _) => &["groupMemoryBarrier"],
            (Hlsl | Slang, Some(_), Memory::None | Memory::Shared) => {
                &["GroupMemoryBarrierWithGroupSync"]
            }
            (Hlsl | Slang, Some(_), Memory::Buffers) => &["DeviceMemoryBarrierWithGroupSync"],
            (Hlsl | Slang, Some(_), Memory::All) => &["AllMemoryBarrierWithGroupSync"],
            (Hlsl | Slang, None, Memory::None | Memory::Shared) => &["GroupMemoryBarrier"],
            (Hlsl | Slang, None, Memory::Buffers) => &["DeviceMemoryBarrier"],
            (Hlsl | Slang, None, Memory::All) => &["AllMemoryBarrier"],
        };
        waits.into_iter().for_each(|scope| self.need_subgroups(Op::Barrier(scope, semantics)));
        self.flush(GLOBALS);
        self.out.extend(calls.iter().map(|name| Stmt::Act(format!("{name}()"))));
        Ok(())
    }
}
