//! warpcheck removes or replaces only what it wrote, and never one of its inputs.

use std::fs;

use crate::common::{Folder, assert_has};

const FUZZ: &str =
    "fuzz --size 20 --invocations 8 --seed 1 --out out --target cmd:sh~-c~'echo~junk~>$0'~{out}";

fn first_finding(folder: &Folder) -> String {
    format!("out/{}", folder.summary("out")["findings"][0]["dir"].as_str().unwrap())
}

#[test]
fn notes_copies_and_edits_outlast_a_resume_and_an_overwrite() {
    let folder = Folder::new();
    folder.run(1, &format!("{FUZZ} --cases 1"));
    let dir = first_finding(&folder);
    let edited = ["out/known.toml".into(), format!("{dir}/README.md")];
    let mut mine = Vec::from(edited.map(|name| (folder.text(&name) + "# mine\n", name)));
    mine.push((
        folder.text(&format!("{dir}/finding.json")),
        "out/findings/renamed/finding.json".into(),
    ));
    let notes = [
        format!("{dir}/notes.txt"),
        "out/findings/notes.txt".into(),
        "out/discarded/mine.wir".into(),
    ];
    mine.extend(notes.map(|name| ("mine".into(), name)));
    mine.iter().for_each(|(text, name)| folder.write(name, text));
    for flag in ["--resume", "--overwrite"] {
        folder.run(1, &format!("{FUZZ} --cases 2 {flag}"));
        mine.iter()
            .for_each(|(text, name)| assert_eq!(&folder.text(name), text, "{name} after {flag}"));
        assert_has(&folder.text("out/known.generated.toml"), &["[[bug]]"]);
        folder.run(1, &format!("replay {} --trust", first_finding(&folder)));
    }
}

#[test]
fn an_input_in_the_output_folder_stays() {
    let folder = Folder::new();
    folder.run(1, &format!("{FUZZ} --cases 1"));
    let input = format!("{}/repro.amber", first_finding(&folder));
    let (list, script) = (folder.text("out/known.toml"), folder.text(&input));
    folder.run(0, &format!("{FUZZ} --cases 1 --overwrite --known out/known.toml"));
    assert_eq!(folder.text("out/known.toml"), list);
    folder.run(2, &format!("{FUZZ} --cases 1 --overwrite --known out/summary.json"));
    folder.run(0, &format!("reduce {input} --out out --overwrite --target self"));
    assert_eq!(folder.text(&input), script);
}

#[test]
fn a_file_of_the_user_under_the_name_of_a_report_stays() {
    let folder = Folder::new();
    folder.write("out/report.md", "mine");
    assert_has(
        &folder.run(2, "fuzz --target oracle --cases 1 --out out --overwrite"),
        &["report.md"],
    );
    assert_eq!(folder.text("out/report.md"), "mine");
}

#[test]
fn runs_that_start_together_each_get_a_folder() {
    let folder = Folder::new();
    let runs: Vec<_> =
        (0..8).map(|_| folder.start("fuzz --target oracle --cases 1 --seed 1")).collect();
    runs.into_iter().for_each(|mut run| assert!(run.wait().unwrap().success()));
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 8);
}

#[test]
fn paths_in_a_config_are_relative_to_it_and_a_bare_time_is_seconds() {
    let folder = Folder::new();
    let manifests = fs::read_dir("/usr/share/vulkan/icd.d").unwrap().map(|it| it.unwrap().path());
    let lavapipe =
        manifests.into_iter().find(|it| it.to_string_lossy().contains("lvp_icd")).unwrap();
    folder.write("night/driver.json", fs::read(lavapipe).unwrap());
    folder.write("night/run.toml", "target = 'vulkan:driver.json'\ntime = 600\ntimeout = 60\ncases = 2\nseed = 1\nsize = 10\nprofile = 'int'\nout = 'out'");
    folder.run(0, "fuzz --config night/run.toml");
    assert_eq!(folder.summary("night/out")["checked"], 2);
}
