//! The oracle against answers that were worked out without it.

mod scripts;

use std::path::{Path, PathBuf};

use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{text, verify};
use warpcheck_oracle::{Mode, Options, Outcome, run_ir};

fn options(mode: Mode) -> Options {
    Options::new(&DeviceProfile::full()).mode(mode)
}

fn corpus(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../corpus").join(folder)
}

/// The files under `folder` with one of `extensions`, sorted.
fn files(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if extensions
                .iter()
                .any(|&wanted| path.extension().is_some_and(|is| is == wanted))
            {
                found.push(path);
            }
        }
    }
    found.sort();
    found
}

/// Runs a case in the text form. If it finishes, its expectations must hold.
#[track_caller]
fn run_text(source: &str, options: &Options) -> Outcome {
    let case = text::parse(source).unwrap_or_else(|error| panic!("{error}\n{source}"));
    let module = verify(&case.module).unwrap_or_else(|errors| panic!("{errors}\n{source}"));
    let outcome = run_ir(module, &case.launch, options);
    if let Outcome::Finished(execution) = &outcome
        && let Some(unmet) = case.launch.unmet(execution.contents()).first()
    {
        panic!("{unmet}\n{source}");
    }
    outcome
}

#[test]
fn the_tour_of_the_ir_gives_its_values() {
    let source = std::fs::read_to_string(corpus("ir/tour.wir")).unwrap();
    run_text(&source, &options(Mode::Conforming)).finished().unwrap();
}
