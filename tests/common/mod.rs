//! What the tests of the command share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// A folder in which commands run.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("wärp check").tempdir().unwrap())
    }

    /// One in which `faults` leads to the faulty tools and files of the corpus.
    pub fn with_faults() -> Self {
        let folder = Self::new();
        std::os::unix::fs::symlink(corpus("faults"), folder.path("faults")).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a shell script that gets a module as `$1` and must write `$2`, and gives it as a target.
    pub fn tool(&self, name: &str, script: &str) -> String {
        self.write(name, script);
        format!("cmd:sh~{name}~{{in}}~{{out}}")
    }

    /// The words of `line` are separated by spaces, and `~` is a space within a word.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpcheck"));
        command.args(line.split(' ').map(|word| word.replace('~', " ")));
        command.current_dir(self.0.path());
        command
    }

    pub fn start(&self, line: &str) -> Child {
        self.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn summary(&self, dir: &str) -> Value {
        serde_json::from_slice(&self.bytes(&format!("{dir}/summary.json"))).unwrap()
    }

    /// Runs a command line, checks its exit status, and gives all that it printed.
    #[track_caller]
    pub fn run(&self, status: i32, line: &str) -> String {
        self.run_with(status, line, &[])
    }

    #[track_caller]
    pub fn run_with(&self, status: i32, line: &str, env: &[(&str, &str)]) -> String {
        let output = self.command(line).envs(env.iter().copied()).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "warpcheck {line}\n{printed}");
        printed
    }
}

pub fn corpus(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name)
}

/// Waits for as long as even a loaded machine may need.
#[track_caller]
pub fn wait_until(mut is_ready: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_ready() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Sends `signal` unless the child has ended, and gives its exit status.
pub fn stop(child: &mut Child, signal: Signal) -> Option<i32> {
    if child.try_wait().unwrap().is_none() {
        kill_process(Pid::from_child(child), signal).unwrap();
    }
    child.wait().unwrap().code()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in:\n{text}"));
}

/// Four invocations run `body`, which stands on line 8, and `dst` must then be `expected`.
pub fn kernel(body: &str, expected: &str) -> String {
    format!(
        "#!amber
SHADER compute s GLSL
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer B {{ uint dst[]; }};
shared uint tile[4];
void main() {{ uint i = gl_LocalInvocationIndex;
{body}
}}
END
BUFFER dst DATA_TYPE uint32 SIZE 4 FILL 0
PIPELINE compute p
  ATTACH s
  BIND BUFFER dst AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN p 1 1 1
EXPECT dst IDX 0 EQ {expected}
"
    )
}

pub fn reversing(expected: &str) -> String {
    kernel("tile[i] = i; barrier(); dst[i] = tile[3 - i];", expected)
}
