//! A Vulkan driver, behind as many worker processes as there are threads that use it at once.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use warpcheck_gpu_runner::{DeviceInfo, Outcome, Selector, Worker, WorkerConfig};
use warpcheck_ir::spirv::SpirvCase;

use super::{Output, Response};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::meter::timed;

pub(super) struct Driver {
    pub config: WorkerConfig,
    pub device: DeviceInfo,
    idle: Mutex<Vec<Worker>>,
}

fn unusable(error: impl ToString) -> Error {
    if interrupt::requested() { Error::Interrupted } else { Error::Setup(error.to_string()) }
}

impl Driver {
    pub fn open(selector: Selector, timeout: Duration, layer: bool) -> Result<Self> {
        let mut config = WorkerConfig::new(selector);
        (config.timeout, config.validation) = (timeout, layer || config.validation);
        Self::start(config)
    }

    pub fn start(config: WorkerConfig) -> Result<Self> {
        let worker = Worker::start(&config).map_err(unusable)?;
        Ok(Self { config, device: worker.device().clone(), idle: Mutex::new(vec![worker]) })
    }

    pub fn is_lavapipe(&self) -> bool {
        self.device.name.starts_with("llvmpipe")
    }

    /// Runs a valid case for at most `time`, and adds the worker's CPU time to `cpu`.
    pub fn run(&self, case: &SpirvCase, time: Duration, cpu: &mut f64) -> Result<Response> {
        if time != self.config.timeout {
            let mut config = self.config.clone();
            config.timeout = time;
            return Self::start(config)?.run(case, time, cpu);
        }
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = idle().pop();
        let mut worker = taken.map_or_else(|| Worker::start(&self.config), Ok).map_err(unusable)?;
        let run = timed(cpu, || worker.run(case)).map_err(unusable)?;
        idle().push(worker);
        *cpu += run.cpu.as_secs_f64();
        if let Some(message) = run.messages.first().filter(|_| self.config.validation) {
            return Ok(Response::InvalidInput(format!("the validation layer objects: {message}")));
        }
        Ok(match run.outcome {
            Outcome::Finished(contents) => Response::Finished(Output::Device(contents)),
            Outcome::Unsupported(missing) => Response::Unsupported(missing),
            _ if interrupt::requested() => return Err(Error::Interrupted),
            Outcome::Rejected(error) => {
                Response::Crash(format!("the driver rejected a valid module\n{error}"))
            }
            // Each crash costs a new worker, so silent ones are grouped by their signal, not reduced apart.
            Outcome::Crashed(how) if how.trim().lines().count() == 1 => {
                Response::Crash(format!("the driver died without a message\n{how}"))
            }
            Outcome::Crashed(how) => Response::Crash(how),
            Outcome::DeviceLost => Response::Crash("the device was lost".into()),
            Outcome::Hung => {
                Response::Hang("the driver gave no answer within the time limit".into())
            }
        })
    }
}
