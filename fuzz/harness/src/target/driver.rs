//! A Vulkan driver, behind as many worker processes as there are threads that use it at once, up to
//! a limit.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use warpcheck_gpu_runner::{DeviceInfo, Outcome, Selector, Worker, WorkerConfig};
use warpcheck_ir::spirv::SpirvCase;

use super::{Output, Response};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::meter::timed;

/// The message of a crash in which the device was lost.
pub(crate) const DEVICE_LOST: &str = "the device was lost";

pub(super) struct Driver {
    pub config: WorkerConfig,
    pub device: DeviceInfo,
    pool: Mutex<Pool>,
    returned: Condvar,
}

struct Pool {
    idle: Vec<Worker>,
    /// How many more cases may run at once.
    free: usize,
}

/// The right to run a case, which goes back on drop.
struct Turn<'a>(&'a Driver);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.pool().free += 1;
        self.0.returned.notify_one();
    }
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
        let device = worker.device().clone();
        let pool = Mutex::new(Pool { idle: vec![worker], free: usize::MAX / 2 });
        Ok(Self { config, device, pool, returned: Condvar::new() })
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes threads wait while `workers` cases are running. None may be running now.
    pub fn limit(&self, workers: usize) {
        self.pool().free = workers;
    }

    /// Waits for a turn, and gives an idle worker if there is one.
    fn take_turn(&self) -> (Turn<'_>, Option<Worker>) {
        let waited = self.returned.wait_while(self.pool(), |pool| pool.free == 0);
        let mut pool = waited.unwrap_or_else(PoisonError::into_inner);
        pool.free -= 1;
        (Turn(self), pool.idle.pop())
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
        let (_turn, taken) = self.take_turn();
        let mut worker = taken.map_or_else(|| Worker::start(&self.config), Ok).map_err(unusable)?;
        let run = timed(cpu, || worker.run(case)).map_err(unusable)?;
        self.pool().idle.push(worker);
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
            Outcome::DeviceLost => Response::Crash(DEVICE_LOST.into()),
            Outcome::Hung => {
                Response::Hang("the driver gave no answer within the time limit".into())
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn no_more_turns_are_given_than_the_limit() {
        let driver = Driver::open(Selector::Name("llvmpipe".into()), Duration::MAX, false).unwrap();
        driver.limit(2);
        let (inside, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let turn = || {
            let _turn = driver.take_turn();
            most.fetch_max(inside.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            std::thread::sleep(Duration::from_millis(20));
            inside.fetch_sub(1, Ordering::SeqCst);
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(turn))));
        assert!(most.into_inner() <= 2 && driver.pool().free == 2);
    }
}
