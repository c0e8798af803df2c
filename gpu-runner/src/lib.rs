//! Runs SPIR-V on Vulkan drivers: words and buffers in, buffers out.
//!
//! A driver stays out of the calling process. Each [`Worker`] is a long-lived child that
//! opens the Vulkan loader at run time, so a crash, a hang or a lost device is an [`Outcome`] like
//! any other, and the next case gets a fresh child. The child is the calling program itself: any
//! program that links this crate turns into a worker, before `main`, when a `Worker` starts it.
//!
//! ```no_run
//! use warpcheck_gpu_runner::{Outcome, Selector, Worker, WorkerConfig};
//! # fn demo(case: &warpcheck_ir::spirv::SpirvCase) -> Result<(), Box<dyn std::error::Error>> {
//! let mut worker = Worker::start(&WorkerConfig::new(Selector::Default))?;
//! if let Outcome::Finished(buffers) = worker.run(case)?.outcome {
//!     assert!(case.launch.unmet(&buffers).is_empty());
//! }
//! # Ok(()) }
//! ```

mod config;
mod device;
pub mod environment;
#[expect(unsafe_code, reason = "a driver takes its settings from the environment")]
mod in_process;
mod matrices;
mod protocol;
mod selector;
mod serve;
mod shape;
mod support;
#[expect(unsafe_code, reason = "every Vulkan call is unsafe")]
mod vulkan;
mod worker;

pub use self::config::{Reach, WorkerConfig};
pub use self::device::{DeviceInfo, DeviceKind};
pub use self::selector::Selector;
pub use self::worker::{Outcome, Phase, Run, StartError, Times, Worker, devices, devices_of};
