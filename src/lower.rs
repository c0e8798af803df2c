//! Takes a loaded file through our compiler.

use warpcheck_compiler::back::{self, Style};
use warpcheck_compiler::front::spirv;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{Launch, ShaderId};
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_ir::{Module, verify};

use crate::exit::Problem;

/// One module in the IR, and the style that keeps what its source implied.
pub struct Unit {
    pub module: Module,
    pub style: Style,
}

impl Unit {
    pub fn new(module: Module) -> Self {
        Self { module, style: Style::default() }
    }

    fn import(words: &Spirv, options: &spirv::Options) -> Result<Self, Problem> {
        let mut unit = Self::new(spirv::import(words, options)?);
        unit.style.version = words.version();
        Ok(unit)
    }

    pub fn emit(&self, device: &DeviceProfile) -> Result<Spirv, Problem> {
        Ok(back::emit(verify(&self.module).map_err(Problem::invalid)?, &self.style, device)?)
    }
}

/// The modules of `case` in the IR, and its launch for them. Sizes may depend on specialisation, so
/// a shader is read once for each way in which pipelines specialise it.
pub fn import(case: &SpirvCase) -> Result<(Vec<Unit>, Launch), Problem> {
    let mut launch = case.launch.clone();
    if launch.pipelines.is_empty() {
        let units =
            case.shaders.values().map(|words| Unit::import(words, &spirv::Options::default()));
        return Ok((units.collect::<Result<_, _>>()?, launch));
    }
    let (mut units, mut keys) = (Vec::new(), Vec::new());
    for pipeline in launch.pipelines.values_mut() {
        let key = (pipeline.shader, pipeline.entry.clone(), pipeline.specialization.clone());
        let index = keys.iter().position(|known| *known == key).unwrap_or(keys.len());
        if index == keys.len() {
            units
                .push(Unit::import(&case.shaders[key.0], &spirv::Options::for_pipeline(pipeline))?);
            keys.push(key);
        }
        pipeline.shader = ShaderId::from_u32(index as u32);
    }
    Ok((units, launch))
}

pub fn emit(units: &[Unit], launch: Launch, device: &DeviceProfile) -> Result<SpirvCase, Problem> {
    let shaders = units.iter().map(|unit| unit.emit(device)).collect::<Result<_, _>>()?;
    Ok(SpirvCase { shaders, launch })
}
