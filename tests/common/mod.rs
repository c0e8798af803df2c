//! What the tests of the command share.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A folder in which commands run.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("wärp check").tempdir().unwrap())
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
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpcheck"));
        command.args(line.split(' ').map(|word| word.replace('~', " ")));
        let output = command.envs(env.iter().copied()).current_dir(self.0.path()).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "warpcheck {line}\n{printed}");
        printed
    }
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
