//! Tells a broken set-up from tests that do not pass.
//!
//! A missing glslang looks like invalid tests, and a dead tool like skipped ones. A baseline must
//! neither record nor excuse those, so the set-up is given something that is known to work.

use std::path::Path;

use anyhow::Context;
use warpcheck_reports::{Objection, Outcome, Status};

use super::suite::Done;
use crate::files::{self, Form};
use crate::testing::Tester;

/// A target that fails now and then is not broken.
const TRIES: usize = 3;

const KERNEL: &str = "wir 1
global d: [i32] read_write 0:0
kernel main size(1, 1, 1) {
  d[1] = d[0]
}
buffer d = u32 [7, 0]
pipeline p = main {
  storage 0:0 = d
}
dispatch p 1, 1, 1
expect d == u32 [7, 7]
";

/// Reading it takes every tool that a script can need.
const SCRIPT: &str = "#!amber
SHADER compute source GLSL
#version 450
void main() {}
END
SHADER compute assembly SPIRV-ASM
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main \"main\"
OpExecutionMode %main LocalSize 1 1 1
%void = OpTypeVoid
%type = OpTypeFunction %void
%main = OpFunction %void None %type
%entry = OpLabel
OpReturn
OpFunctionEnd
END
PIPELINE compute first
  ATTACH source
END
PIPELINE compute second
  ATTACH assembly
  SHADER_OPTIMIZATION assembly
    --strip-debug
  END
END
RUN first 1 1 1
RUN second 1 1 1
";

/// What is wrong with the set-up that gave these results. If they are to be recorded, the target
/// must be seen to work.
pub fn check(tester: &Tester, done: &[Done], recording: bool) -> anyhow::Result<Option<Objection>> {
    let tried = |status| done.iter().filter(move |it| it.tried && it.result.status == status);
    let excused = |it: &Done| recording || !it.result.is_new_failure();
    let is_script = |it: &Done| Form::of_extension(&it.file.path) != Some(Form::Wir);
    if tried(Status::Error).any(|it| excused(it) && is_script(it))
        && let Err(problem) = in_file(SCRIPT, |path| files::load(path).map(drop))?
    {
        let why = format!("the set-up is broken: {}", problem.cause());
        return Ok(Some(Objection::new(Outcome::Invalid, why)));
    }
    let witness = tried(Status::Pass).find(|it| it.dispatched);
    let (what, failure) = match witness {
        Some(witness) if tried(Status::Skip).next().is_some() || recording => (
            format!("{}, which passed before,", witness.file.name),
            fails(tester, &witness.file.path)?,
        ),
        None if recording => {
            ("a kernel that copies one word".into(), in_file(KERNEL, |path| fails(tester, path))??)
        }
        _ => return Ok(None),
    };
    Ok(failure.map(|(status, reason)| {
        let outcome = if status == Status::Skip { Outcome::NoVerdict } else { Outcome::Invalid };
        Objection::new(outcome, format!("the set-up is broken: {what} gives {status}: {reason}"))
    }))
}

/// The last status of the test and its reason, unless one of a few runs passes.
fn fails(tester: &Tester, path: &Path) -> anyhow::Result<Option<(Status, String)>> {
    let mut failure = None;
    for _ in 0..TRIES {
        let judgement = tester.test(path)?.judgement;
        if judgement.status == Status::Pass {
            return Ok(None);
        }
        failure = Some((judgement.status, judgement.reason.lines().take(1).collect()));
    }
    Ok(failure)
}

fn in_file<T>(text: &str, read: impl FnOnce(&Path) -> T) -> anyhow::Result<T> {
    let file =
        tempfile::NamedTempFile::new().and_then(|file| std::fs::write(&file, text).map(|()| file));
    Ok(read(file.context("cannot write to the temporary folder")?.path()))
}
