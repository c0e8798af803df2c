//! The seeds and findings in `corpus/` stay readable and right.

use std::fs;
use std::path::{Path, PathBuf};

use warpcheck_harness::property::readers;
use warpcheck_harness::{KnownBugs, Record};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_oracle::{Options, run_spirv};
use warpcheck_reports::Verdict;
use warpcheck_script::ErrorKind;

fn entries(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus").join(folder);
    let paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    paths
}

#[test]
fn each_reader_takes_its_seeds_and_refuses_their_start() {
    type Reader = fn(&[u8]) -> Result<bool, String>;
    let all: [(&str, Reader); 4] = [
        ("seeds/read_wir", readers::wir_reads_back),
        ("seeds/read_spirv", readers::spirv_is_survived),
        ("seeds/read_llvm", readers::llvm_gives_valid_ir),
        ("seeds/read_script", |bytes| readers::script_gives_valid_launch(bytes, Path::new("."))),
    ];
    for (folder, read) in all {
        for seed in entries(folder) {
            let bytes = fs::read(&seed).unwrap();
            assert_eq!(read(&bytes), Ok(true), "{}", seed.display());
            assert_eq!(read(&bytes[..bytes.len() / 2]), Ok(false), "half of {}", seed.display());
        }
    }
}

#[test]
fn every_finding_is_defined_and_expects_the_oracles_values() {
    for folder in entries("findings").into_iter().filter(|path| path.is_dir()) {
        let case = match warpcheck_script::read(&folder.join("repro.amber")) {
            // Debian 12's assembler does not know maximal reconvergence.
            Err(error)
                if error.kind == ErrorKind::Unsupported
                    && folder.ends_with("spirv-cross-copied-continue") =>
            {
                continue;
            }
            read => read.unwrap().case,
        };
        let record = Record::read(&folder).unwrap();
        let is_about_values = !record.finding.differences.is_empty();
        assert!(!is_about_values || !case.launch.expectations.is_empty(), "{}", folder.display());
        for lanes in [4, 8, 32] {
            let device = DeviceProfile::full().with_subgroup_size(lanes);
            let run = run_spirv(&case, &Options::new(&device)).finished();
            let run = run.unwrap_or_else(|stop| panic!("{}: {stop}", folder.display()));
            assert!(case.launch.unmet(run.contents()).is_empty(), "{}", folder.display());
        }
    }
}

#[test]
fn every_readme_shows_its_reproducer_and_names_only_files_that_exist() {
    for folder in entries("findings").into_iter().filter(|path| path.is_dir()) {
        let read = |name: &str| fs::read_to_string(folder.join(name));
        let readme = read("README.md").unwrap();
        let forms = ["wgsl", "glsl", "hlsl", "slang", "spvasm"];
        let program = forms.iter().find_map(|it| read(&format!("repro.{it}")).ok()).unwrap();
        assert!(readme.contains(program.trim_end()) || program.lines().count() > 250);
        let words = readme.split([' ', '`', '\n']);
        for name in words
            .filter(|it| ["repro.", "output.", "original."].iter().any(|stem| it.starts_with(stem)))
        {
            assert!(folder.join(name).is_file(), "{} names {name}", folder.display());
        }
    }
}

#[test]
fn every_finding_is_listed_and_has_a_second_opinion() {
    let findings = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/findings");
    KnownBugs::read(&findings.join("known.toml")).unwrap();
    let lists = ["known.toml", "../../docs/findings.md"]
        .map(|it| fs::read_to_string(findings.join(it)).unwrap());
    for folder in entries("findings").into_iter().filter(|path| path.is_dir()) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        assert!(lists.iter().all(|list| list.contains(name)), "{name} is not listed");
        let witnesses = Record::read(&folder).unwrap().finding.witnesses;
        assert!(
            witnesses.iter().any(|it| it.verdict == Verdict::Agrees),
            "nobody agrees on {name}"
        );
    }
}

#[test]
fn every_known_entry_describes_the_finding_that_it_names() {
    let findings = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/findings");
    let list: toml::Table =
        fs::read_to_string(findings.join("known.toml")).unwrap().parse().unwrap();
    for entry in list["bug"].as_array().unwrap() {
        let text = |key| entry.get(key).and_then(|it| it.as_str());
        let Some(folder) = text("repro") else { continue };
        let finding = Record::read(&findings.join(folder)).unwrap().finding;
        let said = [&finding.message, &finding.signature, &finding.title];
        assert!(text("kind").is_none_or(|kind| kind == finding.kind.to_string()), "{entry}");
        assert!(
            text("message").is_none_or(|part| said.iter().any(|it| it.contains(part))),
            "{entry}"
        );
    }
}
