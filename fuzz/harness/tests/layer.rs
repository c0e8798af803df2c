//! No script of the corpus is invalid usage of lavapipe, by the Khronos validation layer.

use std::path::Path;

use warpcheck_gpu_runner::{Outcome, Worker, WorkerConfig};
use warpcheck_script::ErrorKind;

fn worker() -> Worker {
    let mut config = WorkerConfig::new("lavapipe".parse().unwrap());
    config.validation = true;
    Worker::start(&config).unwrap()
}

fn corpus() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../corpus"))
}

#[test]
fn the_layer_has_nothing_to_say_of_the_corpus() {
    let (mut worker, mut finished, mut objections) = (worker(), 0, Vec::new());
    // What is undefined may harm the driver, and two scripts keep a tool busy until it is stopped.
    let left_out = ["undefined", "glsl-macro.amber", "shader-optimization.amber", "output.amber"];
    let all = walkdir::WalkDir::new(corpus()).sort_by_file_name().into_iter();
    let all = all.filter_entry(|entry| !left_out.iter().any(|&name| entry.file_name() == name));
    for path in all.map(|entry| entry.unwrap().into_path()) {
        if path.extension().is_none_or(|it| it != "amber") {
            continue;
        }
        let valid = warpcheck_script::read(&path)
            .and_then(|script| script.validate(&worker.device().profile).map(|()| script));
        let case = match valid {
            Ok(script) => script.case,
            // Older releases of glslang compile this one to invalid SPIR-V.
            Err(_) if path.ends_with("ternary-struct-layouts.amber") => continue,
            // An earlier release did not read this one to its end.
            Err(_) if path.ends_with("suite/image.amber") => continue,
            Err(error) if error.kind == ErrorKind::Unsupported => continue,
            Err(error) => panic!("{}: {error}", path.display()),
        };
        let run = worker.run(&case).unwrap();
        finished += usize::from(matches!(run.outcome, Outcome::Finished(_)));
        objections.extend(run.messages.iter().map(|it| format!("{}: {it}", path.display())));
    }
    assert!(objections.is_empty(), "{objections:#?}");
    assert!(finished > 80, "only {finished} scripts ran");
}

#[test]
fn the_layer_objects_to_a_buffer_that_is_left_out() {
    let path = corpus().join("faults/undef-and-zero.amber");
    let mut case = warpcheck_script::read(&path).unwrap().case;
    case.launch.pipelines.values_mut().for_each(|pipeline| pipeline.bindings.clear());
    assert!(!worker().run(&case).unwrap().messages.is_empty());
}
