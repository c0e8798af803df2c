//! The manual is true: its commands run, and its links lead somewhere.
//!
//! Every block marked `sh` is run, page by page, in a copy of the project's data. Blocks that build
//! warpcheck or need a cluster are marked `shell` instead.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Stands in for the command. It cuts campaigns short, and takes a finding for a success, since the
/// installed drivers and tools do have bugs.
const SHIM: &str = r#"#!/usr/bin/env bash
arguments=()
while (($#)); do
  case $1 in --cases | --time) shift ;; *) arguments+=("$1") ;; esac
  shift
done
[[ ${arguments[0]} != fuzz ]] || arguments+=(--cases 2 --no-reduce)
[[ ${arguments[0]} != fuzz || ${arguments[*]} == *--from* ]] || arguments+=(--size 20)
"$REAL_WARPCHECK" "${arguments[@]}"
status=$?
[[ $status == 1 && ${arguments[0]} =~ ^(fuzz|reduce|replay|report)$ ]] || exit $status
"#;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

fn pages() -> Vec<(PathBuf, String)> {
    let paths = [root().join("README.md")].into_iter().chain(sorted_entries(&root().join("docs")));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Copies a folder, but of the per-op suite only two tests for each type.
fn copy_thinned(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    let is_suite = from.parent().is_some_and(|parent| parent.ends_with("corpus/ops"));
    for path in sorted_entries(from).into_iter().take(if is_suite { 2 } else { usize::MAX }) {
        let copy = to.join(path.file_name().unwrap());
        if path.is_dir() {
            copy_thinned(&path, &copy);
        } else {
            fs::copy(&path, copy).unwrap();
        }
    }
}

/// Runs `script` until a command fails, and then gives all that it printed.
fn run(script: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    for name in ["corpus", "scripts"] {
        copy_thinned(&root().join(name), &folder.path().join(name));
    }
    let shim = folder.path().join("warpcheck");
    // A child writes it: a file that this process has open for writing cannot be run by another test.
    let written =
        Command::new("sh").args(["-c", r#"printf %s "$0" >"$1""#, SHIM]).arg(&shim).status();
    assert!(written.unwrap().success());
    fs::set_permissions(&shim, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let output = Command::new("bash")
        .args(["-euxc", script])
        .current_dir(folder.path())
        .envs([("PATH", path.as_str()), ("REAL_WARPCHECK", env!("CARGO_BIN_EXE_warpcheck"))])
        .env("WARPCHECK", shim)
        .env_remove("WARPCHECK_CONFORMANCE_DIR")
        .env_remove("GITHUB_STEP_SUMMARY")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(()) } else { Err(printed) }
}

#[test]
fn the_commands_of_every_page_run() {
    let mut commands = 0;
    for (path, text) in pages() {
        let blocks = text.split("\n```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let script: String = blocks.collect();
        commands += script.lines().count();
        if !script.is_empty() {
            run(&script).unwrap_or_else(|printed| panic!("{}\n{printed}", path.display()));
        }
    }
    assert!(commands > 25, "only {commands} commands were found");
}

#[test]
fn a_wrong_command_is_noticed() {
    assert!(run("warpcheck fuzz --tagret self\ntrue").unwrap_err().contains("--tagret"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = |letter: &char| letter.is_alphanumeric() || matches!(letter, ' ' | '-');
        heading.chars().filter(kept).collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    for (path, text) in pages() {
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            let leads = target.exists() && (heading.is_empty() || has_heading());
            assert!(leads, "{}: {link}", path.display());
        }
    }
}

#[test]
fn the_readme_counts_the_causes_that_the_findings_list() {
    let [readme, findings] =
        ["README.md", "docs/findings.md"].map(|it| fs::read_to_string(root().join(it)).unwrap());
    let counted = findings.split("## Not counted").next().unwrap();
    let rows = Vec::from_iter(counted.lines().filter(|line| line.starts_with("| `")));
    let wrong = rows.iter().filter(|row| row.contains("| Wrong result |")).count();
    let claim = format!(
        "[{} distinct bugs](docs/findings.md) in current releases, {wrong} of them",
        rows.len()
    );
    assert!(readme.contains(&claim), "{claim}");
}
