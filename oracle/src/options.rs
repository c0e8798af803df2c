//! What a run assumes, and how much it may spend.

use rustc_hash::FxHashSet;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{FuncId, Value};

use crate::loosened::Assumed;

/// What a run makes of the freedom that Vulkan gives to devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Tracks which results every device must give. A value that devices may disagree on is never
    /// compared, and ends the run as inconclusive if it steers a branch or an address.
    #[default]
    Strict,
    /// Behaves as one conforming device, and takes all that it computes but poison as exact. This is
    /// the mode for scripts with their own expectations, and for the output of a compiler under test.
    Conforming,
}

/// The settings of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The device, of which the subgroup sizes, the SPIR-V version and the most workgroups count.
    pub device: DeviceProfile,
    /// How freedom is treated.
    pub mode: Mode,
    /// The work after which the run gives up. The count is deterministic, and a unit takes a few
    /// nanoseconds in an optimised build.
    pub fuel: u64,
    /// Whether to record a [`Trace`](crate::Trace).
    pub trace: bool,
    /// If set, the trace holds only blocks and these values of the IR, and no writers. That costs far less.
    pub watched: Option<FxHashSet<(FuncId, Value)>>,
    /// Whether lanes may access different buffers of an array even without `NonUniform`.
    pub divergent_indices: bool,
    pub(crate) assumed: Assumed,
}

impl Options {
    /// Enough for a few seconds of work.
    pub const DEFAULT_FUEL: u64 = 500_000_000;

    /// A strict run on `device`, with the default fuel and no trace.
    pub fn new(device: &DeviceProfile) -> Self {
        Self {
            device: device.clone(),
            mode: Mode::Strict,
            fuel: Self::DEFAULT_FUEL,
            trace: false,
            watched: None,
            divergent_indices: false,
            assumed: Assumed::default(),
        }
    }

    /// The same options in another mode.
    #[must_use]
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// The same options with other fuel.
    #[must_use]
    pub fn fuel(self, fuel: u64) -> Self {
        Self { fuel, ..self }
    }

    /// The same options with or without a trace.
    #[must_use]
    pub fn trace(self, trace: bool) -> Self {
        Self { trace, ..self }
    }

    /// The same options with a trace of these values alone.
    #[must_use]
    pub fn watch(self, values: impl IntoIterator<Item = (FuncId, Value)>) -> Self {
        Self { trace: true, watched: Some(values.into_iter().collect()), ..self }
    }
}
