//! A user's command, with placeholders for its files, and one run of it.

use std::path::Path;
use std::process::Command;

use strum::VariantArray;
use warpcheck_process::stack::{Stack, traced};
use warpcheck_process::{Exit, Ran, Scratch};

use super::Route;
use super::artifact::{Form, Language};
use crate::error::{Error, Result};
use crate::judge::Context;
use crate::meter::timed;

/// The words of a command.
#[derive(Clone, Debug)]
pub(crate) struct Template(pub Vec<String>);

/// Which way a file goes. It shows as the name of its placeholder.
#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Way {
    In,
    Out,
}

fn forms() -> impl Iterator<Item = Form> {
    [Form::Spirv].into_iter().chain(Language::VARIANTS.iter().copied().map(Form::Text))
}

/// A finished run, with the file that it left as its output.
pub(super) struct Finished {
    pub ran: Ran,
    pub stack: Stack,
    pub output: Option<Vec<u8>>,
}

impl Template {
    /// Whether it has the placeholder of a file with this extension. A bare one means SPIR-V.
    pub(super) fn names(&self, way: Way, extension: &str) -> bool {
        let has = |placeholder: String| self.0.iter().any(|word| word.contains(&placeholder));
        has(format!("{{{way}.{extension}}}")) || extension == "spv" && has(format!("{{{way}}}"))
    }

    /// The forms that it reads or writes, SPIR-V first. One that names none means SPIR-V.
    pub(super) fn forms(&self, way: Way) -> Vec<Form> {
        let named: Vec<_> = forms().filter(|form| self.names(way, form.extension())).collect();
        if named.is_empty() { vec![Form::Spirv] } else { named }
    }

    /// The form of its output. Beside SPIR-V, any other file is the tool's own business.
    pub(super) fn writes(&self) -> Form {
        self.forms(Way::Out)[0]
    }

    /// Its words for the files `input.EXT` and `output.EXT`, and the Vulkan environment `env`.
    pub fn fill(&self, input: &str, output: &str, env: &str) -> Vec<String> {
        let extensions = || forms().map(Form::extension).chain(["amber", "shader_test"]);
        let mut values = vec![("{env}".to_owned(), env.to_owned())];
        for (way, stem) in [(Way::In, input), (Way::Out, output)] {
            values.push((format!("{{{way}}}"), format!("{stem}.spv")));
            let named =
                |extension| (format!("{{{way}.{extension}}}"), format!("{stem}.{extension}"));
            values.extend(extensions().map(named));
        }
        let filled =
            |word: &String| values.iter().fold(word.clone(), |it, (from, to)| it.replace(from, to));
        self.0.iter().map(filled).collect()
    }

    /// Runs it on `inputs`, each an extension and the file's content, within the route's limits. After a fault
    /// it is run once more, for the stack alone, so a tracer never has a part in a verdict.
    pub(super) fn run(
        &self,
        inputs: &[(&str, &[u8])],
        env: &str,
        route: &Route,
        cx: &mut Context,
    ) -> Result<Finished> {
        let limits = route.process_limits();
        let finished = timed(&mut cx.cpu.target, || {
            let scratch = Scratch::new().map_err(Error::Scratch)?;
            for (extension, bytes) in inputs.iter().filter(|it| self.names(Way::In, it.0)) {
                let path = scratch.file(&format!("in.{extension}"));
                std::fs::write(path, bytes).map_err(Error::Scratch)?;
            }
            let stem = |name: &str| scratch.file(name).to_string_lossy().into_owned();
            let words = self.fill(&stem("in"), &stem("out"), env);
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]);
            let mut ran = warpcheck_process::run(command, &scratch, limits, &cx.cancel)
                .map_err(|error| Error::Setup(format!("cannot run `{}`: {error}", words[0])))?;
            let path = scratch.file(&format!("out.{}", self.writes().extension()));
            let output = read_output(&path, limits.output);
            // A tool that fails for want of space is not at fault.
            if ran.exit != Exit::Code(0) || output.as_ref().is_none_or(|it| it.len() % 4096 == 0) {
                std::fs::write(scratch.file("room"), [1; 8192]).map_err(Error::Scratch)?;
            }
            let mut stack = Stack::default();
            if ran.exit.fault().is_some() {
                let mut again = traced();
                again.args(&words);
                let _ = std::fs::remove_file(&path);
                let again = warpcheck_process::run(again, &scratch, limits, &cx.cancel);
                if let Some(mut again) = again.ok().filter(|it| it.exit.fault() == ran.exit.fault())
                {
                    stack = Stack::take_from(&mut again.printed);
                    ran.cpu += again.cpu;
                }
            }
            Ok::<_, Error>(Finished { ran, output, stack })
        })?;
        let Ran { exit, printed, cpu, took } = &finished.ran;
        cx.cpu.target += cpu.as_secs_f64();
        cx.took.compiling = cx.took.compiling.max(*took);
        match exit {
            _ if cx.cancel.is_set() && exit.fault().is_some() && finished.stack.is_empty() => {
                Err(Error::Interrupted)
            }
            Exit::Cancelled => Err(Error::Interrupted),
            Exit::Code(126 | 127) => {
                Err(Error::Setup(format!("the target's command cannot run: {}", printed.trim())))
            }
            _ => Ok(finished),
        }
    }
}

/// The content of a regular file of tolerable size. A pipe in its place would block for ever.
fn read_output(path: &Path, most: u64) -> Option<Vec<u8>> {
    let file = std::fs::metadata(path).ok()?;
    (file.is_file() && (1..=most).contains(&file.len())).then(|| std::fs::read(path).ok())?
}
