//! The programs behind the bytes that the fuzz targets of single stages are given.

use arbitrary::Unstructured;
use warpcheck_reports::CpuSeconds;

use super::{backend, graphs, passes};
use crate::check::check;
use crate::error::Result;
use crate::program::{IrProgram, Program};
use crate::target::Target;
use crate::verdict::Verdict;

/// A fuzz target that checks one stage of our compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// One pass, after a few others.
    Passes,
    /// The structurizer.
    Structurizer,
    /// The lowering of pointers.
    Pointers,
    /// The back end, the SPIR-V reader, and the back end again.
    RoundTrip,
}

impl Stage {
    /// The program that this fuzz target makes of `bytes`. For a round trip, that is the program as it
    /// was read back, unless `target` fails on it before.
    pub fn program(self, bytes: &[u8], target: &Target) -> Result<Program> {
        let entropy = &mut Unstructured::new(bytes);
        Ok(match self {
            Self::Passes => {
                let (case, passes) = passes::draw(passes::draw_pass(entropy), entropy);
                IrProgram { passes, ..IrProgram::new(case) }.into()
            }
            Self::Structurizer => IrProgram::new(graphs::draw(entropy)).into(),
            Self::Pointers => {
                let (_, style, case) = backend::draw_pointers(entropy);
                IrProgram { style, ..IrProgram::new(case) }.into()
            }
            Self::RoundTrip => {
                let (_, [style, second], case) = backend::draw_round_trip(entropy);
                let first = IrProgram { style, ..IrProgram::new(case) }.into();
                let checked = check(target, &first, &mut CpuSeconds::default())?;
                let (Verdict::Agreed, Some(emitted)) = (checked.verdict, checked.input) else {
                    return Ok(first);
                };
                IrProgram { style: second, ..IrProgram::import(emitted)? }.into()
            }
        })
    }
}
