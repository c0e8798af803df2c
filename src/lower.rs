//! Takes a loaded file through our compiler.

use warpcheck_compiler::back::{self, Style};
use warpcheck_compiler::source::Syntax;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::Launch;
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_ir::{Module, verify};

use crate::exit::Problem;

/// One module in the IR, and the style that keeps what its source implied.
pub struct Unit {
    pub module: Module,
    pub style: Style,
    pub syntax: Syntax,
}

impl Unit {
    pub fn new(module: Module) -> Self {
        Self { module, style: Style::default(), syntax: Syntax::default() }
    }

    pub fn emit(&self, device: &DeviceProfile) -> Result<Spirv, Problem> {
        Ok(back::emit(verify(&self.module).map_err(Problem::invalid)?, &self.style, device)?)
    }
}

/// The modules of `case` in the IR, and its launch for them.
pub fn import(case: &SpirvCase) -> Result<(Vec<Unit>, Launch), Problem> {
    let (modules, launch) = warpcheck_harness::route::import(case)?;
    let units = modules
        .into_iter()
        .map(|(module, lowering)| Unit { style: lowering.style, ..Unit::new(module) });
    Ok((units.collect(), launch))
}

pub fn emit(units: &[Unit], launch: Launch, device: &DeviceProfile) -> Result<SpirvCase, Problem> {
    let shaders = units.iter().map(|unit| unit.emit(device)).collect::<Result<_, _>>()?;
    Ok(SpirvCase { shaders, launch })
}
