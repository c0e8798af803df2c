//! naga as a function from WGSL to SPIR-V.

use naga::back::{pipeline_constants, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

/// The SPIR-V of `main` in `text`, with each override at its default.
pub fn compile(text: &str) -> Result<Vec<u32>, String> {
    // naga has the subgroup functions, but refuses the line that enables them.
    let text = text.replacen("enable subgroups;", "", 1);
    let module = naga::front::wgsl::parse_str(&text).map_err(|it| it.message().to_owned())?;
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    let info = validator.validate(&module).map_err(|it| format!("{:?}", it.as_inner()))?;
    let (module, info) =
        pipeline_constants::process_overrides(&module, &info, None, &Default::default())
            .map_err(|it| it.to_string())?;
    let options = spv::Options { lang_version: (1, 3), ..Default::default() };
    spv::write_vec(&module, &info, &options, None).map_err(|it| it.to_string())
}
