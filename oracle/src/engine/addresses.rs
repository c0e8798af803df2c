//! Device addresses in memory, and the way from one to a pointer.

use warpcheck_ir::launch::{ADDRESS_ALIGNMENT, Addresses};

use super::lanes::Mask;
use super::{Machine, Ran, Store};
use crate::addresses::{address_of, position_of};
use crate::code::Leaf;
use crate::mark::{Datum, Mark};
use crate::options::Mode;
use crate::outcome::{FaultKind, Overrun};

impl Store {
    /// Puts in the addresses that a launch asks for.
    pub fn relocate(&mut self, addresses: &Addresses, mode: Mode) {
        for (&at, &to) in addresses {
            let bytes = at as usize..at as usize + 8;
            self.bytes[bytes.clone()].copy_from_slice(&address_of(to).to_le_bytes());
            if mode == Mode::Strict {
                self.set_marks(bytes, Mark::ADDRESS);
            }
        }
    }
}

impl Machine<'_> {
    pub(super) fn resolve(&mut self, dst: Leaf, address: Leaf, align: u32, lanes: &Mask) -> Ran {
        self.spend(lanes.count() * 2)?;
        for lane in lanes.lanes() {
            let Datum { bits, mark } = self.registers.get(address, lane);
            if !(mark.is_exact() || mark == Mark::ADDRESS) {
                return self.steered(lane, "the address", mark);
            }
            let is_given =
                address.regs().all(|reg| self.registers.mark(reg, lane) == Mark::ADDRESS);
            let found = position_of(bits).filter(|_| is_given || !self.strict).and_then(|at| {
                let index = self.code.addressed.binary_search_by_key(&at.buffer, |it| it.0).ok()?;
                Some((self.code.addressed[index].1, at.offset))
            });
            let Some((region, offset)) = found else {
                let message = match bits {
                    0 => "the address is null".into(),
                    _ if is_given => "the address has left its buffer".into(),
                    _ => format!("{bits:#x} is not the address of a buffer"),
                };
                return self.overrun(lane, message, (!is_given).then_some(Overrun::Address(bits)));
            };
            if !offset.is_multiple_of(align) {
                let name = &self.code.regions[region.0 as usize].name;
                let message = format!("byte {offset} of `{name}` is not aligned to {align}");
                return self.fault(FaultKind::Misaligned, lane, message);
            } else if self.strict && align > ADDRESS_ALIGNMENT {
                return self.unpromised(
                    lane,
                    &format!("a buffer's address need not be aligned to {align}"),
                );
            }
            self.registers.set(
                dst,
                lane,
                Datum::exact(u64::from(region.0) << 32 | u64::from(offset)),
            );
        }
        Ok(())
    }
}
