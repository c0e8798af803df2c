//! Random sequences of commands and edits over one folder lose no failure, and nothing of the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};
use rustix::process::Signal;
use walkdir::WalkDir;

use crate::common::{Folder, stop, wait_until};

/// It crashes on half of all modules, with one of two messages, and notes each call and each message.
const TOOL: &str = "echo >>calls
    case $(($(wc -c <$1) / 4 % 4)) in 0) echo Assertion a failed; exit 1;; 1) echo Assertion b failed; exit 1;; esac
    cp $1 $2";
const FUZZ: &str =
    "fuzz --target cmd:sh~tool~{in}~{out} --size 10 --invocations 1 --seed 3 --out out";
const TEST: &str = include_str!("../../corpus/faults/doubles.wir");

#[derive(Clone, Debug)]
enum Step {
    Resume,
    Overwrite,
    /// A resume that gets the signal after so many calls of the tool.
    Stop(Signal, usize),
    Update,
    Report,
    /// A note beside one of the files in the output folder.
    Note(Index),
    Edit(Index),
    /// The folder of a finding gets another name.
    Rename(Index),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let signal = prop_oneof![Just(Signal::INT), Just(Signal::KILL)];
    let step = prop_oneof![
        Just(Step::Resume),
        Just(Step::Overwrite),
        (signal, 13..60_usize).prop_map(|(signal, calls)| Step::Stop(signal, calls)),
        Just(Step::Update),
        Just(Step::Report),
        any::<Index>().prop_map(Step::Note),
        any::<Index>().prop_map(Step::Edit),
        any::<Index>().prop_map(Step::Rename),
    ];
    proptest::collection::vec(step, 6..12)
}

struct World {
    folder: Folder,
    /// The user's files, by name.
    mine: BTreeMap<String, Vec<u8>>,
    /// The messages of the findings since the last overwrite.
    seen: BTreeSet<String>,
    cases: u64,
}

impl World {
    fn new() -> Self {
        let mut world =
            Self { folder: Folder::new(), mine: BTreeMap::new(), seen: BTreeSet::new(), cases: 4 };
        world.put("tool", TOOL.into());
        world.put("out/findings/mine/repro.amber", b"mine".into());
        world.put("merged/notes.txt", b"mine".into());
        world.put("suite/wrong.wir", TEST.replace("4.5]", "5.0]").into());
        world.folder.write("baseline.csv", "elsewhere.wir,Fail\n# mine\n");
        world
    }

    fn put(&mut self, name: &str, content: Vec<u8>) {
        self.folder.write(name, &content);
        self.mine.insert(name.into(), content);
    }

    /// Those below `dir`, without the ones that a campaign reads back.
    fn files(&self, dir: &str) -> Vec<String> {
        let entries = WalkDir::new(self.folder.path(dir)).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        let names = files
            .map(|it| it.path().strip_prefix(self.folder.0.path()).unwrap().display().to_string());
        let is_state = |name: &str| {
            ["/.", "suspects/", "summary.json", "campaign.json"].iter().any(|it| name.contains(it))
        };
        names.filter(|name| !is_state(name)).collect()
    }

    fn fuzz(&mut self, flag: &str) -> String {
        self.cases += 2;
        format!("{FUZZ} --cases {} {flag}", self.cases)
    }

    fn take(&mut self, step: &Step) {
        match *step {
            Step::Resume | Step::Overwrite => {
                let is_fresh = matches!(step, Step::Overwrite);
                self.seen.retain(|_| !is_fresh);
                let line = self.fuzz(if is_fresh { "--overwrite" } else { "--resume" });
                self.folder.run(1, &line);
            }
            Step::Stop(signal, calls) => {
                self.folder.write("calls", "");
                let line = self.fuzz("--resume");
                let summary = || fs::read(self.folder.path("out/summary.json")).ok();
                let (before, mut child) = (summary(), self.folder.start(&line));
                wait_until(|| {
                    self.folder.bytes("calls").len() >= calls || child.try_wait().unwrap().is_some()
                });
                let status = stop(&mut child, signal);
                let never_began = status == Some(2) && summary() == before;
                let has_failed = never_began || matches!(status, None | Some(1));
                assert!(self.seen.is_empty() || has_failed, "{status:?}");
            }
            Step::Update => {
                self.folder.run(0, "conform suite --baseline baseline.csv --update-baseline");
                let baseline = self.folder.text("baseline.csv");
                assert!(baseline.contains("elsewhere.wir,Fail\n") && baseline.contains("# mine\n"));
            }
            Step::Report if self.seen.is_empty() => {}
            Step::Report => drop(self.folder.run(1, "report out --out merged --overwrite")),
            Step::Note(index) => {
                self.put(&format!("{}.note", index.get(&self.files("out"))), b"mine".into())
            }
            Step::Edit(index) => {
                let name = index.get(&self.files("out")).clone();
                self.put(&name, [&self.folder.bytes(&name)[..], b"\n"].concat());
            }
            Step::Rename(index) => {
                let dir =
                    index.get(&self.files("out/findings")).rsplit_once('/').unwrap().0.to_owned();
                let new = format!("{dir}-{}", self.mine.len());
                let moved: Vec<_> = self
                    .files(&dir)
                    .into_iter()
                    .map(|name| (self.folder.bytes(&name), name))
                    .collect();
                fs::remove_dir_all(self.folder.path(&dir)).unwrap();
                for (content, name) in moved {
                    self.mine.remove(&name);
                    self.put(&name.replacen(&dir, &new, 1), content);
                }
            }
        }
    }

    /// What has been lost, if anything. An edited report makes room for the new one.
    fn loss(&mut self) -> Option<String> {
        let aside: Vec<_> =
            self.files("out").into_iter().filter(|name| name.contains(".edited")).collect();
        for (name, content) in &self.mine {
            let mut places = aside.iter().filter(|it| it.starts_with(name)).chain([name]);
            if !places.any(|place| fs::read(self.folder.path(place)).is_ok_and(|it| it == *content))
            {
                return Some(name.clone());
            }
        }
        let summary = warpcheck_reports::Summary::read(&self.folder.path("out")).ok()?;
        let now: BTreeSet<_> =
            summary.findings.into_iter().map(|finding| finding.signature).collect();
        let lost = self.seen.difference(&now).next().cloned();
        self.seen = now;
        lost
    }
}

/// Runs the sequences, with `meddle` after each step, and ends each with a plain resume.
fn check(cases: u32, meddle: impl Fn(&Folder, &Step)) -> Result<(), String> {
    let config = Config {
        cases,
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..Config::default()
    };
    let ran = TestRunner::new(config).run(&steps(), |steps| {
        let mut world = World::new();
        for step in steps.iter().chain([&Step::Resume]) {
            world.take(step);
            meddle(&world.folder, step);
            world.loss().map_or(Ok(()), |lost| Err(TestCaseError::fail(format!("lost {lost}"))))?;
        }
        Ok(())
    });
    ran.map_err(|error| error.to_string())
}

#[test]
fn no_sequence_of_commands_loses_a_failure_or_a_file() {
    check(8, |_, _| ()).unwrap();
}

#[test]
fn a_command_that_cleared_the_findings_folder_would_be_caught() {
    let clears = |folder: &Folder, step: &Step| {
        if matches!(step, Step::Resume) {
            fs::remove_dir_all(folder.path("out/findings")).unwrap();
        }
    };
    assert!(check(1, clears).unwrap_err().contains("lost out/findings/"));
}

#[test]
fn a_command_that_dropped_a_finding_would_be_caught() {
    let drops = |folder: &Folder, step: &Step| {
        if matches!(step, Step::Update | Step::Report) && folder.path("out/summary.json").exists() {
            let mut summary = folder.summary("out");
            summary["findings"] = serde_json::json!([]);
            folder.write("out/summary.json", summary.to_string());
        }
    };
    assert!(check(8, drops).unwrap_err().contains("lost Assertion"));
}
