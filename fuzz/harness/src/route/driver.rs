//! A Vulkan driver, behind as many worker processes as there are threads that use it at once, up to
//! a limit.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use warpcheck_gpu_runner::environment::{self, Variables};
use warpcheck_gpu_runner::{
    DeviceInfo, DeviceKind, Outcome, Phase, Reach, Run, Selector, StartError, Times, Worker,
    WorkerConfig,
};
use warpcheck_ir::launch::Contents;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_process::{Cancel, Exit, Limits, interrupt};

use super::{Route, nudge, spec};
use crate::error::{Error, Result};
use crate::judge::{Context, Ending, Reason, Stop, Symptom, crash};
use crate::meter::{lock, timed};

/// How often a thread that waits for a turn looks whether it should stop.
const TICK: Duration = Duration::from_millis(100);
/// How often a worker is started before the driver counts as broken, and how long is waited between.
const STARTS: u32 = 8;
const PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Driver {
    config: WorkerConfig,
    pub device: DeviceInfo,
    pool: Mutex<Pool>,
    returned: Condvar,
    /// How many shaders have held the GPU up.
    stalls: AtomicU64,
}

struct Pool {
    idle: Vec<Worker>,
    running: usize,
    most: usize,
    /// A case has the device to itself, or waits for that.
    is_reserved: bool,
}

/// The right to run a case, which goes back on drop.
struct Turn<'a> {
    driver: &'a Driver,
    is_alone: bool,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut pool = lock(&self.driver.pool);
        pool.running -= 1;
        pool.is_reserved &= !self.is_alone;
        match self.is_alone || pool.is_reserved {
            true => self.driver.returned.notify_all(),
            false => self.driver.returned.notify_one(),
        }
    }
}

/// Does `start`, and again for a while if it fails. A device that has opened before cannot be opened while a GPU
/// gives up another worker's shader.
fn patiently<T>(pause: Duration, mut start: impl FnMut() -> Result<T, StartError>) -> Result<T> {
    for _ in 1..STARTS {
        match start() {
            Err(StartError::Failed(_)) if !interrupt::requested() => std::thread::sleep(pause),
            other => return other.map_err(unusable),
        }
    }
    start().map_err(unusable)
}

fn unusable(error: impl ToString) -> Error {
    if interrupt::requested() { Error::Interrupted } else { Error::Setup(error.to_string()) }
}

impl Driver {
    pub fn start(config: WorkerConfig) -> Result<Self> {
        let worker = Worker::start(&config).map_err(unusable)?;
        let device = worker.device().clone();
        let pool = Pool { idle: vec![worker], running: 0, most: usize::MAX, is_reserved: false };
        Ok(Self { config, device, pool: pool.into(), returned: Condvar::new(), stalls: 0.into() })
    }

    /// The same device with LLVM's optimiser off, if it is lavapipe.
    pub fn without_llvm_optimiser(&self) -> Result<Option<Self>> {
        let mut config = self.config.clone();
        config.env.push(("GALLIVM_PERF".into(), "nopt".into()));
        self.device.name.starts_with("llvmpipe").then(|| Self::start(config)).transpose()
    }

    pub fn is_gpu(&self) -> bool {
        self.device.kind != DeviceKind::Cpu && !self.only_compiles()
    }

    pub fn only_compiles(&self) -> bool {
        self.config.reach == Reach::Compile
    }

    /// The variables that it runs with, less those that every worker gets.
    pub fn environment(&self) -> Variables {
        environment::current().into_iter().chain(self.config.env.iter().cloned()).collect()
    }

    /// The text of `--target` for it.
    pub fn exact(&self) -> String {
        let word = spec::driver_word(self.config.reach);
        match &self.config.selector {
            Selector::Default => word.into(),
            selector => format!("{word}:{selector}"),
        }
    }

    /// Makes threads wait while `workers` cases are running.
    pub fn limit(&self, workers: usize) {
        lock(&self.pool).most = workers;
    }

    fn take_turn(&self, is_alone: bool, cancel: &Cancel) -> Result<Turn<'_>> {
        let wait_until = |is_ready: &dyn Fn(&Pool) -> bool| {
            let mut pool = lock(&self.pool);
            while !is_ready(&pool) {
                if cancel.is_set() {
                    return Err(Error::Interrupted);
                }
                let waited = self.returned.wait_timeout(pool, TICK);
                pool = waited.unwrap_or_else(PoisonError::into_inner).0;
            }
            Ok(pool)
        };
        let mut pool = wait_until(&|it| !it.is_reserved && (is_alone || it.running < it.most))?;
        (pool.running, pool.is_reserved) = (pool.running + 1, is_alone);
        drop(pool);
        let turn = Turn { driver: self, is_alone };
        wait_until(&|pool| !is_alone || pool.running == 1).map(drop)?;
        Ok(turn)
    }

    fn new_worker(&self) -> Result<Worker> {
        patiently(PAUSE, || Worker::start(&self.config))
    }

    /// An idle one that is running, if there is any.
    fn take_worker(&self) -> Result<Worker> {
        let mut pool = lock(&self.pool);
        let warm = pool.idle.iter().rposition(|worker| worker.process_id().is_some());
        let idle = warm.map(|index| pool.idle.remove(index)).or_else(|| pool.idle.pop());
        drop(pool);
        idle.map_or_else(|| self.new_worker(), Ok)
    }

    /// It takes no turn, and what comes of it is of no interest.
    fn nudge(&self, cancel: &Cancel) {
        if let (Some(case), Ok(mut worker)) =
            (nudge::case(&self.device.profile), self.take_worker())
        {
            let _ = worker.run_within(&case, Times::each(Limits::default().time), cancel);
            lock(&self.pool).idle.push(worker);
        }
    }

    fn attempt(self: &Arc<Self>, case: &SpirvCase, route: &Route, cx: &mut Context) -> Result<Run> {
        let _turn = self.take_turn(route.is_alone && self.is_gpu(), &cx.cancel)?;
        let mut worker = match route.is_fresh {
            true => self.new_worker()?,
            false => self.take_worker()?,
        };
        // Killing a worker frees a GPU no sooner than the GPU's own watchdog does, and its neighbours
        // wait as long. So a GPU is never given less than the whole limit.
        let least = if self.is_gpu() { route.limits.time } else { Duration::ZERO };
        let allowed = Times { running: route.times.running.max(least), ..route.times };
        let mut work = || {
            timed(&mut cx.cpu.target, || {
                patiently(PAUSE, || worker.run_within(case, allowed, &cx.cancel))
            })
        };
        let (driver, cancel) = (self.clone(), cx.cancel.clone());
        let run = match cx.may_stall && self.is_gpu() {
            true => nudge::during(move || driver.nudge(&cancel), work),
            false => work(),
        };
        if !route.is_fresh {
            lock(&self.pool).idle.push(worker);
        }
        let run = run?;
        cx.cpu.target += run.cpu.as_secs_f64();
        Ok(run)
    }

    /// Runs a valid case within the route's limits. It gives no buffers if it only compiles.
    pub fn run(
        self: &Arc<Self>,
        case: &SpirvCase,
        route: &Route,
        cx: &mut Context,
    ) -> Result<Option<Contents>, Stop> {
        let stalls = self.stalls.load(Ordering::Relaxed);
        let mut run = self.attempt(case, route, cx)?;
        let has_hung = |run: &Run| matches!(run.outcome, Outcome::Hung(_));
        if has_hung(&run) && self.stalls.load(Ordering::Relaxed) != stalls {
            // It may only have waited for a neighbour.
            run = self.attempt(case, route, cx)?;
        }
        cx.took.compiling = cx.took.compiling.max(run.took.compiling);
        cx.took.running = cx.took.running.max(run.took.running);
        if let Some(message) = run.messages.first().filter(|_| self.config.validation) {
            if case
                .shaders
                .values()
                .any(|module| warpcheck_script::tools::means_too_old(module, message))
            {
                return Err(Reason::OldValidator
                    .because(format!("the validation layer is too old: {message}"))
                    .into());
            }
            return Err(Symptom::Invalid(format!("the validation layer objects: {message}")).into());
        }
        let died = |ending, said: String, traced| Symptom::DriverDied {
            ending,
            stack: crash::stack(&said, traced),
            said,
        };
        let symptom = match run.outcome {
            Outcome::Finished(contents) => return Ok(Some(contents)),
            Outcome::Compiled => return Ok(None),
            Outcome::Unsupported(what) => {
                return Err(Reason::Unsupported.because(format!("the target lacks {what}")).into());
            }
            _ if cx.cancel.is_set() => return Err(Error::Interrupted.into()),
            Outcome::Rejected(error) => Symptom::Rejected(error),
            Outcome::Ended(Exit::Signal(signal), said, stack) => {
                died(Ending::Signal(signal), said, stack)
            }
            Outcome::Ended(Exit::Code(code), said, stack) => {
                died(Ending::Status(code), said, stack)
            }
            Outcome::Ended(exit, ..) => Symptom::DriverStopped(exit.to_string()),
            Outcome::Hung(Phase::Running) | Outcome::DeviceLost if self.is_gpu() => {
                self.stalls.fetch_add(1, Ordering::Relaxed);
                cx.stalled += run.took.running;
                Symptom::Stalled
            }
            Outcome::DeviceLost => Symptom::Rejected("the device was lost".into()),
            // Shipped shaders can take a driver minutes, as by unrolling. Only a target that does nothing else is held to the limit.
            Outcome::Hung(Phase::Compiling) if route.shader.is_some() && !self.only_compiles() => {
                return Err(Reason::SlowCompile
                    .because("the driver takes longer than --timeout to compile it")
                    .into());
            }
            Outcome::Hung(_) => Symptom::DriverSilent,
        };
        Err(symptom.into())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn turns_keep_to_the_limit_and_a_case_that_must_be_alone_is() {
        let driver = Driver::start(WorkerConfig::new(Selector::Name("llvmpipe".into()))).unwrap();
        driver.limit(2);
        let inside = AtomicUsize::new(0);
        let turn = |is_alone| {
            let _turn = driver.take_turn(is_alone, &Cancel::default()).unwrap();
            inside.fetch_add(1, Ordering::SeqCst);
            std::thread::sleep(Duration::from_millis(20));
            assert!(inside.fetch_sub(1, Ordering::SeqCst) <= if is_alone { 1 } else { 2 });
        };
        std::thread::scope(|scope| {
            (0..12).for_each(|index| drop(scope.spawn(move || turn(index % 4 == 3))));
        });
        assert_eq!(lock(&driver.pool).running, 0);
    }

    #[test]
    fn a_device_that_does_not_open_for_a_while_does_not_end_the_run() {
        let after = |failures: u32| {
            let mut tries = 0..;
            let start = || match tries.next() < Some(failures) {
                true => Err(StartError::Failed("the device did not open".into())),
                false => Ok(()),
            };
            patiently(Duration::ZERO, start).is_ok()
        };
        assert_eq!([after(STARTS - 1), after(STARTS)], [true, false]);
    }
}
