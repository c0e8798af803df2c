//! The oracle against answers that were worked out without it.

mod answers;
mod compared;
mod edited;
mod floats;
mod limits;
mod ordinary;
mod promises;
mod resources;
mod scripts;
mod sharing;
mod undefined;

use std::path::{Path, PathBuf};

use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::BufferId;
use warpcheck_ir::{text, verify};
use warpcheck_oracle::{Execution, Mode, Options, Outcome, run_ir};

fn options(mode: Mode) -> Options {
    Options::new(&DeviceProfile::full()).mode(mode)
}

fn corpus(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../corpus").join(folder)
}

/// The files under `folder` with one of `extensions`, sorted.
fn files(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let paths = all.into_iter().map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|is| extensions.iter().any(|&it| is == it)))
        .collect()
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

/// A case with one kernel of `size` invocations, whose `body` sees `src` and `dst` as arrays of `i32`.
struct Kernel {
    globals: &'static str,
    size: u32,
    groups: u32,
    modes: &'static str,
    pipeline: &'static str,
    words: u32,
}

impl Kernel {
    const ONE: Self = Self { globals: "", size: 1, groups: 1, modes: "", pipeline: "", words: 4 };

    /// `src` holds 0, 1, 2 and so on.
    fn text(&self, body: &str) -> String {
        let Self { globals, size, groups, modes, pipeline, words } = self;
        let series: Vec<String> = (0..*words).map(|word| word.to_string()).collect();
        format!(
            "wir 1\nglobal src: [i32] read 0:0\nglobal dst: [i32] read_write 0:1 coherent\n{globals}\n\
             kernel main size({size}, 1, 1) {modes} {{\n{body}\n}}\n\
             buffer src = u32 [{}]\nbuffer dst = u32 [0 * {words}]\n\
             pipeline main = main {{\nstorage 0:0 = src\nstorage 0:1 = dst\n{pipeline}\n}}\n\
             dispatch main {groups}, 1, 1\n",
            series.join(", ")
        )
    }

    #[track_caller]
    fn strict(&self, body: &str) -> Execution {
        run_text(&self.text(body), &options(Mode::Strict))
            .finished()
            .unwrap_or_else(|stop| panic!("{stop}\n{body}"))
    }
}

/// The buffer `dst` of a [`Kernel`].
fn dst() -> BufferId {
    BufferId::from_u32(1)
}

fn words(execution: &Execution) -> Vec<u32> {
    execution.contents()[dst()].as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// Whether `execution` lets a device leave `word` as element `index` of `dst`.
fn allows(execution: &Execution, index: usize, word: u32) -> bool {
    let mut contents = execution.contents().clone();
    contents[dst()][4 * index..][..4].copy_from_slice(&word.to_le_bytes());
    execution.compare(&contents).is_empty()
}
