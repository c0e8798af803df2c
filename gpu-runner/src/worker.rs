//! The parent's side of a worker: starting it, giving it cases, and replacing it.

use std::fmt;
use std::io::{self, Read, Write};
use std::time::Duration;

use warpcheck_ir::device::Feature;
use warpcheck_ir::launch::{Buffer, BufferId, Contents, Requirement};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_process::stack::Stack;
use warpcheck_process::{Cancel, Exit, Limits, Resident, framing};

use crate::config::{Reach, WorkerConfig};
use crate::device::DeviceInfo;
use crate::matrices;
use crate::protocol::{Extras, Failure, Greeting, Job, News, Outline, Reply};
use crate::selector::Selector;

/// Those for starting. A worker that grows past them is stopped before it takes the machine with it.
const LIMITS: Limits = Limits { time: Duration::from_secs(60), memory: 4 << 30, output: 64 << 20 };
/// Drivers leak, so a worker is replaced after this many cases or this much growth.
const MAX_RUNS: u32 = 1000;
const MAX_GROWTH_BYTES: u64 = 192 << 20;
/// Lines of a dead worker's output that go into its message.
const FIRST_LINES: usize = 4;
const LAST_LINES: usize = 12;

/// Why there is no worker.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// There is no loader, or no driver with a usable device.
    #[error(
        "no Vulkan driver: {0}\nFor one that needs no GPU, install lavapipe: on Debian or Ubuntu, run \
         `sudo apt-get install mesa-vulkan-drivers libvulkan1`. `--target self` needs no driver."
    )]
    NoDriver(String),
    /// No device is the one that was asked for.
    #[error("no Vulkan device matches `{selector}`; the devices are:{}", List(.devices))]
    NoSuchDevice {
        /// What was asked for.
        selector: Selector,
        /// What there is.
        devices: Vec<DeviceInfo>,
    },
    /// The process or its device could not be set up.
    #[error("could not start a Vulkan worker: {0}")]
    Failed(String),
}

struct List<'a>(&'a [DeviceInfo]);

impl fmt::Display for List<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, it)| write!(f, "\n  vulkan:{index}  {it}"))
    }
}

/// What a driver is busy with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Creating pipelines.
    Compiling,
    /// Running them.
    Running,
}

/// A time for each [`Phase`]. Waiting for a free core is not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    /// For [`Phase::Compiling`].
    pub compiling: Duration,
    /// For [`Phase::Running`].
    pub running: Duration,
}

impl Times {
    /// The same for both.
    pub const fn each(time: Duration) -> Self {
        Self { compiling: time, running: time }
    }
}

/// What a driver did with a case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It ran, and left these buffers.
    Finished(Contents),
    /// It was not run, because the device lacks this.
    Unsupported(String),
    /// Its pipelines were made, and no more was asked.
    Compiled,
    /// A Vulkan call returned this error.
    Rejected(String),
    /// The process ended, or was stopped for something other than time, with these last words.
    Ended(Exit, String, Stack),
    /// It gave no answer in time.
    Hung(Phase),
    /// The device was lost.
    DeviceLost,
}

/// One case on one driver.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// What happened.
    pub outcome: Outcome,
    /// The worker's CPU time, with that of starting it if this was its first case.
    pub cpu: Duration,
    /// How long it took.
    pub took: Times,
    /// What the validation layer reported.
    pub messages: Vec<String>,
}

/// A process with an open device. Dropping it ends the process.
pub struct Worker {
    config: WorkerConfig,
    device: DeviceInfo,
    live: Option<Live>,
}

struct Live {
    process: Resident,
    runs: u32,
    first_resident_bytes: u64,
    /// Its CPU time at its last reply, and how much of that a [`Run`] has reported.
    cpu: Duration,
    reported: Duration,
}

/// Every Vulkan device of the installed drivers, in the order that [`Selector::Index`] counts.
pub fn devices() -> Result<Vec<DeviceInfo>, StartError> {
    devices_of(&WorkerConfig::new(Selector::Default))
}

/// Every device that a worker with `config` could choose from.
pub fn devices_of(config: &WorkerConfig) -> Result<Vec<DeviceInfo>, StartError> {
    greet(config).map(|(_, devices)| devices)
}

fn greet(config: &WorkerConfig) -> Result<(Resident, Vec<DeviceInfo>), StartError> {
    // A worker's tracer outlives it by an instant.
    warpcheck_process::adopt_orphans();
    let spawned = config.command().and_then(|it| Resident::spawn(it, LIMITS, &Cancel::default()));
    let mut process = spawned.map_err(|error| StartError::Failed(error.to_string()))?;
    match framing::receive::<Greeting>(&mut process).map_err(|_| failed_start(&mut process))? {
        Ok(devices) if devices.is_empty() => {
            Err(StartError::NoDriver("no device has Vulkan 1.1".into()))
        }
        Ok(devices) => Ok((process, devices)),
        Err(cause) if config.validation => Err(StartError::Failed(cause)),
        Err(cause) => Err(StartError::NoDriver(cause)),
    }
}

fn failed_start(process: &mut Resident) -> StartError {
    let how = process.end().map_or_else(|error| error.to_string(), |exit| exit.to_string());
    let mut log = process.take_log();
    let stack = Stack::take_from(&mut log);
    StartError::Failed(format!("{how}\n{}\n{stack}", last_words(&log)).trim_end().into())
}

fn last_words(log: &str) -> String {
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    // A validator may state its complaint first, and then print the whole shader.
    let (first, rest) = lines.split_at(lines.len().min(FIRST_LINES));
    let (left_out, last) = rest.split_at(rest.len().saturating_sub(LAST_LINES));
    let last = first.iter().chain(left_out.first().map(|_| &"[...]")).chain(last);
    last.map(|line| format!("{line:.400}")).collect::<Vec<_>>().join("\n")
}

impl Live {
    fn start(config: &WorkerConfig) -> Result<(Self, DeviceInfo), StartError> {
        let (mut process, mut devices) = greet(config)?;
        let Some(index) = config.selector.choose(&devices) else {
            return Err(StartError::NoSuchDevice { selector: config.selector.clone(), devices });
        };
        let reply = framing::send(&mut process, &(index, config.reach))
            .and_then(|()| framing::receive(&mut process));
        let Reply { failure, cpu } = reply.map_err(|_| failed_start(&mut process))?;
        if let Some(failure) = failure {
            let hint = match config.reach {
                Reach::Dispatch => "\nA driver with no hardware behind it needs `vulkan-compile`.",
                Reach::Compile => "",
            };
            return Err(StartError::Failed(format!("the device did not open: {failure:?}{hint}")));
        }
        // What a driver says on opening is no part of a later crash.
        if !config.echo && !config.validation {
            process.take_log();
        }
        let first_resident_bytes = process.usage().0;
        let live = Self { process, runs: 0, first_resident_bytes, cpu, reported: Duration::ZERO };
        Ok((live, devices.swap_remove(index)))
    }

    fn is_fit(&self) -> bool {
        self.runs < MAX_RUNS
            && self.process.is_alive()
            && self.process.usage().0 < self.first_resident_bytes + MAX_GROWTH_BYTES
    }

    /// Has the process run `case`. `compiled_in` is set when the first phase is over.
    fn exchange(
        &mut self,
        case: &SpirvCase,
        (allowed, cancel): (Times, &Cancel),
        compiled_in: &mut Option<Duration>,
    ) -> io::Result<Outcome> {
        let (process, buffers) = (&mut self.process, &case.launch.buffers);
        process.allow(Limits { time: allowed.compiling, ..LIMITS }, cancel);
        framing::send(process, &job(case))?;
        buffers.values().try_for_each(|buffer| process.write_all(&buffer.bytes))?;
        let Reply { failure, cpu } = loop {
            match framing::receive(process)? {
                News::Done(reply) => break reply,
                News::Submitting => {
                    let limits = Limits { time: allowed.running, ..LIMITS };
                    *compiled_in = Some(process.allow(limits, cancel));
                }
            }
        };
        (self.cpu, self.runs) = (cpu, self.runs + 1);
        outcome(case, failure, process)
    }
}

/// What came of `case`. Unless there is a `failure`, its buffers are read from `buffers`.
pub(crate) fn outcome(
    case: &SpirvCase,
    failure: Option<Failure>,
    mut buffers: impl Read,
) -> io::Result<Outcome> {
    Ok(match failure {
        Some(Failure::OutOfMemory(call)) => Outcome::Unsupported(format!("memory for {call}")),
        Some(Failure::Rejected(error)) => Outcome::Rejected(error),
        Some(Failure::DeviceLost) => Outcome::DeviceLost,
        None => {
            let mut contents: Contents =
                case.launch.buffers.values().map(|it| vec![0; it.bytes.len()]).collect();
            contents.values_mut().try_for_each(|bytes| buffers.read_exact(bytes))?;
            Outcome::Finished(contents)
        }
    })
}

pub(crate) fn job(case: &SpirvCase) -> Job {
    let launch = &case.launch;
    let requires = |feature| launch.requires.contains(&Requirement::Feature(feature));
    let robust2 = requires(Feature::RobustBufferAccess2);
    let extensions = case.needs().into_iter().map(|need| need.to_string());
    let extensions = extensions.filter(|name| name.starts_with("VK_")).collect();
    let (addressed, mut pipelines) = (launch.addressed(), launch.pipelines.clone());
    for pipeline in pipelines.values_mut() {
        pipeline.subgroup.full |=
            matrices::must_ask_for_full_subgroups(&case.shaders[pipeline.shader]);
    }
    let outline = |(id, buffer): (BufferId, &Buffer)| Outline {
        length: buffer.bytes.len(),
        image: buffer.image,
        addresses: buffer.addresses.clone(),
        addressed: addressed.contains(&id),
    };
    Job {
        extras: Extras {
            robust: robust2 || requires(Feature::RobustBufferAccess),
            robust2,
            robust_images: requires(Feature::RobustImageAccess),
            extensions,
        },
        shaders: case.shaders.clone(),
        pipelines,
        steps: launch.steps.clone(),
        buffers: launch.buffers.iter().map(outline).collect(),
    }
}

impl Worker {
    /// Starts a process and opens the device in it.
    pub fn start(config: &WorkerConfig) -> Result<Self, StartError> {
        let (live, device) = Live::start(config)?;
        Ok(Self { config: config.clone(), device, live: Some(live) })
    }

    /// The device that it runs on.
    pub fn device(&self) -> &DeviceInfo {
        &self.device
    }

    /// The id of its process, unless that is waiting to be replaced.
    pub fn process_id(&self) -> Option<u32> {
        self.live.as_ref().map(|live| live.process.id())
    }

    /// Runs `case`, whose modules must be valid, with 20 seconds for each phase. It fails only if a new
    /// process cannot be started.
    pub fn run(&mut self, case: &SpirvCase) -> Result<Run, StartError> {
        self.run_within(case, Times::each(Duration::from_secs(20)), &Cancel::default())
    }

    /// The same within the `allowed` times, or until `cancel` is set.
    pub fn run_within(
        &mut self,
        case: &SpirvCase,
        allowed: Times,
        cancel: &Cancel,
    ) -> Result<Run, StartError> {
        let malformed = case.launch.check().err().map(|error| format!("a valid launch ({error})"));
        let unmetered = |outcome| Run {
            outcome,
            cpu: Duration::ZERO,
            took: Times::default(),
            messages: Vec::new(),
        };
        let mut run = match malformed.or_else(|| self.device.lacks(case)) {
            Some(missing) => unmetered(Outcome::Unsupported(missing)),
            None if self.config.in_process => {
                unmetered(crate::in_process::run(&self.config, case)?)
            }
            None => self.run_in_child(case, allowed, cancel)?,
        };
        if self.config.reach == Reach::Compile && matches!(run.outcome, Outcome::Finished(_)) {
            run.outcome = Outcome::Compiled;
        }
        Ok(run)
    }

    fn run_in_child(
        &mut self,
        case: &SpirvCase,
        allowed: Times,
        cancel: &Cancel,
    ) -> Result<Run, StartError> {
        let fit = self.live.take().filter(Live::is_fit);
        let mut live = fit.map_or_else(|| Live::start(&self.config).map(|(live, _)| live), Ok)?;
        let mut compiled_in = None;
        let result = live.exchange(case, (allowed, cancel), &mut compiled_in);
        let last = live.process.allow(LIMITS, cancel);
        let (phase, took) = match compiled_in {
            Some(compiling) => (Phase::Running, Times { compiling, running: last }),
            None => (Phase::Compiling, Times { compiling: last, running: Duration::ZERO }),
        };
        let result = result.map_err(|_| {
            live.cpu = live.cpu.max(live.process.usage().1);
            live.process.end()
        });
        let mut log = live.process.take_log();
        let stack = Stack::take_from(&mut log);
        if self.config.echo {
            eprint!("{log}{stack}");
        }
        let outcome = match result {
            Ok(Outcome::Rejected(error)) => {
                Outcome::Rejected(format!("{error}\n{}", last_words(&log)).trim_end().into())
            }
            Ok(outcome) => outcome,
            Err(Ok(Exit::OutOfTime)) => Outcome::Hung(phase),
            Err(Ok(exit)) => Outcome::Ended(exit, last_words(&log), stack),
            Err(Err(error)) => return Err(StartError::Failed(error.to_string())),
        };
        let cpu = live.cpu.saturating_sub(std::mem::replace(&mut live.reported, live.cpu));
        let messages = log.lines().filter(|line| is_objection(line)).map(Into::into).collect();
        self.live = matches!(outcome, Outcome::Finished(_)).then_some(live);
        Ok(Run { outcome, cpu, took, messages })
    }
}

/// Whether the validation layer objects in this line. A feature that is newer than the layer is no fault.
fn is_objection(line: &str) -> bool {
    line.contains("Validation ") && !line.contains("unknown VkStructureType")
}

#[cfg(test)]
mod tests {
    use super::is_objection;

    #[test]
    fn an_old_layer_may_not_know_a_structure() {
        let says = |what| format!("Validation Error: pNext chain includes a structure with {what}");
        assert!(!is_objection(&says("unknown VkStructureType (1000434000)")));
        assert!(is_objection(&says("unexpected VkStructureType VK_STRUCTURE_TYPE_SUBMIT_INFO")));
    }
}
