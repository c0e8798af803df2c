//! Gives the kernel its arguments, and says where an invocation is in the launch.

use warpcheck_ir::{Builtin, Value, Values};

use super::super::error::{Error, Result};
use super::super::kernel::{Kernel, Role};
use super::super::points_to::Origin;
use super::super::types::{Atom, Ty};
use super::{Lowerer, int};

/// Something that the launch tells an invocation.
#[derive(Clone, Copy)]
pub(super) enum Position {
    Builtin(Builtin),
    GlobalSize,
    GlobalIndex,
    Zero,
    LaneInQuad,
    QuadId,
    QuadCount,
}

impl Position {
    fn of_air_role(role: &str) -> Option<Self> {
        Some(Self::Builtin(match role {
            "thread_position_in_grid" => Builtin::GlobalId,
            "thread_position_in_threadgroup" => Builtin::LocalId,
            "thread_index_in_threadgroup" => Builtin::LocalIndex,
            "threadgroup_position_in_grid" => Builtin::WorkgroupId,
            "threadgroups_per_grid" => Builtin::WorkgroupCount,
            "threads_per_threadgroup" | "dispatch_threads_per_threadgroup" => {
                Builtin::WorkgroupSize
            }
            "thread_index_in_simdgroup" => Builtin::LaneId,
            "simdgroup_index_in_threadgroup" => Builtin::SubgroupId,
            "threads_per_simdgroup" | "thread_execution_width" => Builtin::SubgroupSize,
            "simdgroups_per_threadgroup" | "dispatch_simdgroups_per_threadgroup" => {
                Builtin::SubgroupCount
            }
            "threads_per_grid" | "grid_size" => return Some(Self::GlobalSize),
            "grid_origin" => return Some(Self::Zero),
            "thread_index_in_quadgroup" => return Some(Self::LaneInQuad),
            "quadgroup_index_in_threadgroup" => return Some(Self::QuadId),
            "quadgroups_per_threadgroup" | "dispatch_quadgroups_per_threadgroup" => {
                return Some(Self::QuadCount);
            }
            _ => return None,
        }))
    }
}

impl<'t> Lowerer<'_, 't> {
    /// An `i32`: the position along one of the three axes, if it has axes.
    pub(super) fn position(&mut self, position: Position, axis: usize) -> Value {
        let size = self.cx.workgroup_size;
        let mut builtin = |builtin, axis| self.position(Position::Builtin(builtin), axis);
        match position {
            Position::Builtin(Builtin::WorkgroupSize) => self.b.word(size[axis]),
            Position::Builtin(builtin) => {
                let value = self.b.builtin(builtin);
                if builtin.ty().lanes() > 1 { self.b.extract(value, axis as u32) } else { value }
            }
            Position::GlobalSize => {
                let count = builtin(Builtin::WorkgroupCount, axis);
                self.b.mul(count, size[axis])
            }
            Position::GlobalIndex => {
                let outermost = builtin(Builtin::GlobalId, 2);
                [1, 0].into_iter().fold(outermost, |outer, axis| {
                    let id = self.position(Position::Builtin(Builtin::GlobalId), axis);
                    let side = self.position(Position::GlobalSize, axis);
                    let start = self.b.mul(outer, side);
                    self.b.add(start, id)
                })
            }
            Position::Zero => self.b.word(0),
            Position::LaneInQuad => {
                let lane = builtin(Builtin::LaneId, 0);
                self.b.and(lane, 3)
            }
            Position::QuadId => {
                let index = builtin(Builtin::LocalIndex, 0);
                self.b.lshr(index, 2)
            }
            Position::QuadCount => {
                self.b.word(size.into_iter().fold(1, u32::wrapping_mul).div_ceil(4))
            }
        }
    }

    fn air_position(&mut self, role: &str, ty: Ty) -> Result<Values> {
        let unknown = || Error::unsupported(format_args!("the argument role `air.{role}`"));
        let position = Position::of_air_role(role).ok_or_else(unknown)?;
        let (Atom::Int(bits @ 8..=64), lanes @ (None | Some(1..=3))) =
            self.cx.program.types.lanes(ty)?
        else {
            return Err(Error::invalid(format!("`air.{role}` is one to three integers")));
        };
        let lane = |axis| {
            let value = self.position(position, axis);
            int::Width(32).resize(&mut self.b, value, int::Width(bits), false)
        };
        Ok((0..lanes.unwrap_or(1) as usize).map(lane).collect())
    }

    /// Fills the entry point.
    pub(super) fn call_kernel(mut self, kernel: &Kernel<'t>) -> Result<()> {
        let (cx, mut args) = (self.cx, Values::new());
        let params = &cx.program.functions[kernel.definition].params;
        for (index, (param, &role)) in params.iter().zip(&kernel.roles).enumerate() {
            let address = |origin| {
                cx.objects.address(origin).expect("every argument's object has an address")
            };
            match role {
                Role::Buffer(_) | Role::Workgroup => {
                    args.push(self.b.word(address(Origin::Argument(index))))
                }
                Role::Push(offset) if param.byval.is_some() => {
                    args.push(self.b.word(address(Origin::Push) + offset))
                }
                Role::Push(offset) => {
                    let address = self.b.word(address(Origin::Push) + offset);
                    let objects = Vec::from_iter(cx.objects.points_to.object(Origin::Push));
                    let pointer = self.pointer_into(
                        address,
                        &objects,
                        cx.program.types.align(param.ty),
                        false,
                    )?;
                    args.extend(pointer.load(&mut self.b, &cx.program.types.runs(param.ty)?));
                }
                Role::Position(role, line) => {
                    args.extend(self.air_position(role, param.ty).map_err(|error| error.at(line))?)
                }
            }
        }
        self.b.call(cx.funcs[&kernel.definition], &args);
        self.b.ret(None);
        Ok(())
    }
}
