//! What a driver team does with warpcheck, on lavapipe with planted faults.

#[path = "../common/mod.rs"]
#[expect(dead_code, reason = "other tests use the rest")]
mod common;

mod against;
mod bisect;
mod history;
mod known;
mod readme;
mod recipes;
mod stacks;

use std::path::PathBuf;

use serde_json::{Value, json};

use self::common::Folder;

/// Small programs, which lavapipe itself gets right.
const FEW: &str = "--seed 1 --profile int --size 30 --invocations 64 --cases 20";

fn planted_library() -> PathBuf {
    let built = std::env::current_exe().unwrap().with_file_name("libwarpcheck_planted_driver.so");
    assert!(built.is_file(), "cargo builds it as a dependency");
    built
}

fn lavapipe_library() -> String {
    let manifests =
        std::fs::read_dir("/usr/share/vulkan/icd.d").unwrap().map(|it| it.unwrap().path());
    let is_lavapipe = |path: &PathBuf| path.to_string_lossy().contains("lvp_icd");
    let manifest = manifests.filter(is_lavapipe).max().expect("lavapipe is installed");
    let manifest: Value = serde_json::from_slice(&std::fs::read(manifest).unwrap()).unwrap();
    manifest["ICD"]["library_path"].as_str().unwrap().into()
}

impl Folder {
    /// Installs lavapipe with these `faults` under a `name`, and gives it as a target.
    fn driver(&self, name: &str, faults: &[&str]) -> String {
        self.driver_from(planted_library(), name, faults)
    }

    fn driver_from(&self, library: PathBuf, name: &str, faults: &[&str]) -> String {
        let driver = json!({ "library_path": library, "api_version": "1.3.0" });
        self.write(
            &format!("{name}.json"),
            json!({ "file_format_version": "1.0.0", "ICD": driver }).to_string(),
        );
        self.write(
            &format!("{name}.json.faults"),
            format!("{}\n{}", lavapipe_library(), faults.join("\n")),
        );
        format!("vulkan:./{name}.json")
    }

    /// One list of findings in the summary in `dir`.
    fn listed(&self, dir: &str, list: &str) -> Vec<Value> {
        self.summary(dir)[list].as_array().cloned().unwrap_or_default()
    }

    /// The titles of the findings that fail the run in `dir`.
    fn news(&self, dir: &str) -> String {
        let new = self.listed(dir, "findings").into_iter().filter(|it| it["known"].is_null());
        new.map(|it| format!("{}\n", it["title"].as_str().unwrap())).collect()
    }

    /// Reduces the failure of `target` on a kernel that subtracts, and gives the finding's folder.
    fn finding(&self, target: &str, out: &str, env: &[(&str, &str)]) -> String {
        self.write("sub.wir", SUBTRACTS);
        self.run_with(1, &format!("reduce sub.wir --target {target} --out {out}"), env);
        format!("{out}/{}", self.listed(out, "findings")[0]["dir"].as_str().unwrap())
    }
}

const SUBTRACTS: &str = "wir 1
global data: [i32] read_write 0:0
kernel main size(1, 1, 1) {
  data[2] = sub(data[0], data[1])
}
buffer data = u32 [4, 40, 0]
pipeline main = main {
  storage 0:0 = data
}
dispatch main 1, 1, 1
";
