//! The optimiser and autodiff, checked by the oracle.

mod files;
mod gradients;
mod pipelines;
mod properties;
mod strategy;

use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{Contents, Launch};
use warpcheck_ir::{Module, verify};
use warpcheck_oracle::{Mode, Options, run_ir};

/// The buffers after one legal run of `module`.
fn run(module: &Module, launch: &Launch) -> Result<Contents, String> {
    let module = verify(module).map_err(|errors| errors.to_string())?;
    let outcome =
        run_ir(module, launch, &Options::new(&DeviceProfile::full()).mode(Mode::Conforming));
    Ok(outcome.finished().map_err(|stop| stop.to_string())?.into_contents())
}
