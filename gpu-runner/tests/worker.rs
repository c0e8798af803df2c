//! Workers on lavapipe. Without it these tests fail.

use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use warpcheck_gpu_runner::{Outcome, Phase, Selector, StartError, Times, Worker, WorkerConfig};
use warpcheck_ir::launch::Requirement;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_process::{Cancel, Exit};

fn config() -> WorkerConfig {
    WorkerConfig::new("lavapipe".parse().unwrap())
}

fn case(body: &str, commands: &str) -> SpirvCase {
    let script = format!(
        "#!amber
SHADER compute s GLSL
#version 450
layout(binding = 0) buffer B {{ uint b[]; }};
layout(push_constant) uniform P {{ uint p; }};
layout(constant_id = 7) const uint k = 1;
{body}
END
BUFFER b DATA_TYPE uint32 DATA 2 1 1 0 END
BUFFER push DATA_TYPE uint32 DATA 10 END
PIPELINE compute p
  ATTACH s SPECIALIZE 7 AS uint32 3
  BIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER push AS push_constant
END
{commands}"
    );
    warpcheck_script::parse(&script, Path::new("")).unwrap().case
}

fn counting() -> SpirvCase {
    let commands =
        "RUN p 1 1 1\nEXPECT b IDX 12 EQ 30\nRUN p INDIRECT b OFFSET 0\nEXPECT b IDX 12 EQ 90";
    case("void main() { atomicAdd(b[3], p * k); }", commands)
}

fn assert_passes(worker: &mut Worker, case: &SpirvCase) {
    match worker.run(case).unwrap().outcome {
        Outcome::Finished(contents) => assert_eq!(case.launch.unmet(&contents), []),
        other => panic!("{other:?}"),
    }
}

fn pid(worker: &Worker) -> Pid {
    Pid::from_raw(worker.process_id().unwrap() as i32).unwrap()
}

#[test]
fn one_process_runs_many_cases_and_ends_with_its_worker() {
    let (mut worker, case) = (Worker::start(&config()).unwrap(), counting());
    let first = pid(&worker);
    (0..3).for_each(|_| assert_passes(&mut worker, &case));
    // As when a scheduler suspends a job.
    [Signal::STOP, Signal::CONT].into_iter().for_each(|it| kill_process(first, it).unwrap());
    assert_passes(&mut worker, &case);
    assert_eq!(pid(&worker), first);
    drop(worker);
    assert!(test_kill_process(first).is_err());
}

#[test]
fn a_worker_killed_in_a_run_is_reported_and_replaced() {
    let (mut worker, case) = (Worker::start(&config()).unwrap(), counting());
    let victim = pid(&worker);
    // Stopped first, it cannot finish the case before it is killed.
    kill_process(victim, Signal::STOP).unwrap();
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_secs(2));
            kill_process(victim, Signal::KILL).unwrap();
        });
        worker.run(&case).unwrap().outcome
    });
    assert!(
        matches!(&outcome, Outcome::Ended(Exit::Signal(signal), ..) if signal.0 == 9),
        "{outcome:?}"
    );
    assert_passes(&mut worker, &case);
}

#[test]
fn a_hung_worker_is_reported_and_replaced() {
    let (mut worker, quick) = (Worker::start(&config()).unwrap(), counting());
    let slow = case(
        "void main() { for (uint i = 0; i < 60000; i++) atomicAdd(b[3], 1); }",
        "RUN p 65535 65535 1",
    );
    let (long, brief) = (Duration::from_secs(20), Duration::from_millis(500));
    let run = |worker: &mut Worker, case, compiling, running| {
        worker.run_within(case, Times { compiling, running }, &Cancel::default()).unwrap().outcome
    };
    let spinning = pid(&worker);
    assert_eq!(run(&mut worker, &slow, long, brief), Outcome::Hung(Phase::Running));
    assert!(test_kill_process(spinning).is_err());

    assert_passes(&mut worker, &quick);
    kill_process(pid(&worker), Signal::STOP).unwrap();
    assert_eq!(run(&mut worker, &quick, brief, long), Outcome::Hung(Phase::Compiling));
}

#[test]
fn what_the_device_lacks_is_named() {
    let mut worker = Worker::start(&config()).unwrap();
    let mut missing = |case: &SpirvCase| match worker.run(case).unwrap().outcome {
        Outcome::Unsupported(name) => name,
        other => panic!("{other:?}"),
    };
    let wide =
        case("layout(local_size_x = 1024, local_size_y = 4) in; void main() {}", "RUN p 1 1 1");
    assert!(missing(&wide).starts_with("maxComputeWorkGroupInvocations of 4096"));
    let large = case("shared uint m[1 << 20]; void main() { m[p] = 1; }", "RUN p 1 1 1");
    assert!(missing(&large).starts_with("maxComputeSharedMemorySize of 4194304"));
    let mut exotic = counting();
    exotic.launch.requires.insert(Requirement::Extension("VK_EXT_not_yet".into()));
    assert_eq!(missing(&exotic), "VK_EXT_not_yet");
}

#[test]
fn robust_access_is_on_when_required() {
    let commands = "DEVICE_FEATURE robustBufferAccess\nRUN p 1 1 1\nEXPECT b IDX 0 EQ 7";
    let case = case("void main() { b[0] = 7 + (b[p << 24] >> 8); }", commands);
    assert_passes(&mut Worker::start(&config()).unwrap(), &case);
}

#[test]
fn a_missing_driver_or_device_says_what_to_do() {
    let mut nothing = config();
    nothing.env = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"]
        .map(|name| (name.into(), "/absent.json".into()))
        .into();
    let message = Worker::start(&nothing).err().unwrap().to_string();
    assert!(
        message.contains("mesa-vulkan-drivers") && message.contains("--target self"),
        "{message}"
    );
    let error = Worker::start(&WorkerConfig::new(Selector::Index(99))).err().unwrap();
    assert!(
        matches!(error, StartError::NoSuchDevice { .. }) && error.to_string().contains("vulkan:0")
    );
}

#[test]
fn the_validation_layer_is_silent_unless_the_use_is_wrong() {
    let mut config = config();
    config.validation = true;
    let mut worker = Worker::start(&config).unwrap();
    assert_eq!(worker.run(&counting()).unwrap().messages, [""; 0]);
    let unbound =
        case("layout(binding = 5) buffer C { uint c; }; void main() { c = 1; }", "RUN p 0 0 0");
    assert!(worker.run(&unbound).unwrap().messages.iter().any(|message| message.contains("VUID")));
}
