//! The name and version of the programs that a command really runs, also from within a shell's script.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use warpcheck_process::{Cancel, Exit, Limits, Scratch};

use super::template::Template;
use crate::error::{Error, Result};

/// Programs that only start another.
const LAUNCHERS: &str = "sh bash dash zsh env exec nice timeout python python3 node ruby perl";
/// What scripts use between their tools, and the words that may come before a command.
const PLUMBING: &str = "[ cat cd cp cut echo exit false grep head kill mkdir mv printf rm sed set \
                        sleep tail tee test touch tr true wc if then else elif do while ! {";

/// What a command is known by.
#[derive(Clone, Debug)]
pub(super) struct Identity {
    pub name: String,
    pub version: String,
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == base(word))
}

fn base(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

impl Identity {
    /// Fails if the command's first word is no program.
    pub fn of(Template(words): &Template) -> Result<Self> {
        let first = which::which(&words[0]).map_err(|_| {
            Error::Setup(format!("cannot find the target's program `{}`", words[0]))
        })?;
        let mut tools = tools(words);
        tools.dedup();
        if tools.is_empty() {
            let name = if is_among(LAUNCHERS, &words[0]) { "a script" } else { base(&words[0]) };
            return Ok(Self { name: name.into(), version: format!("run by {}", first.display()) });
        }
        let names = tools.iter().map(|it| it.file_name().unwrap_or_default().display().to_string());
        let names: Vec<_> = names.collect();
        let versions = tools.iter().zip(&names).map(|(tool, name)| version(tool, name));
        Ok(Self { version: versions.collect::<Vec<_>>().join(", "), name: names.join(" + ") })
    }
}

/// The programs or script files that do the work of a command.
fn tools(words: &[String]) -> Vec<PathBuf> {
    let Some((first, rest)) = words.split_first() else { return Vec::new() };
    if !is_among(LAUNCHERS, first) {
        let file = which::which(first).ok().or_else(|| Some(first.into()));
        return file.into_iter().filter(|file| file.is_file()).collect();
    }
    match rest {
        [flag, script, ..] if flag.starts_with('-') && flag.ends_with('c') => {
            let commands = script.split(['&', '|', ';', '\n', '(', ')']);
            let words = commands.map(|command| {
                let words = command.split_whitespace().map(|it| it.trim_matches(['"', '\'']));
                let is_prefix =
                    |it: &&str| it.contains('=') || is_among("if then else elif do ! {", it);
                words.skip_while(is_prefix).map(String::from).collect::<Vec<_>>()
            });
            let working = words.filter(|it| it.first().is_some_and(|it| !is_among(PLUMBING, it)));
            working.flat_map(|words| tools(&words)).collect()
        }
        _ => (0..rest.len())
            .map(|at| tools(&rest[at..]))
            .find(|it| !it.is_empty())
            .unwrap_or_default(),
    }
}

/// What `tool --version` says, or else where the tool is.
fn version(tool: &Path, name: &str) -> String {
    let limits = Limits { time: Duration::from_secs(2), output: 1 << 16, ..Limits::default() };
    let path = std::path::absolute(tool).unwrap_or_else(|_| tool.into());
    let said = Scratch::new().and_then(|scratch| {
        let mut command = Command::new(&path);
        command
            .arg(if name == "slangc" { "-version" } else { "--version" })
            .current_dir(scratch.path());
        warpcheck_process::run(command, &scratch, limits, &Cancel::default())
    });
    let said = said.ok().filter(|ran| ran.exit == Exit::Code(0)).map(|ran| ran.printed);
    let has_number = |line: &&str| line.contains(|it: char| it.is_ascii_digit());
    match said.as_deref().and_then(|said| said.lines().find(has_number)).map(str::trim) {
        Some(line) if line.to_lowercase().contains(&name.to_lowercase()) => format!("{line:.120}"),
        Some(line) => format!("{name} {line:.120}"),
        None => path.display().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recipe_is_known_by_its_tools_and_not_by_its_shell() {
        let of = |text| Identity::of(&Template(shell_words::split(text).unwrap())).unwrap();
        let recipe = of("sh -c 'spirv-dis $0 | sed s/a/b/ | X=1 spirv-as -o $1 -' {in} {out}");
        assert_eq!(recipe.name, "spirv-dis + spirv-as");
        assert_eq!(recipe.version.matches("SPIRV-Tools v20").count(), 2, "{recipe:?}");
        assert_eq!(of("env A=1 timeout 5 spirv-opt {in}").name, "spirv-opt");
        assert_eq!(of("sh -c 'cp $0 $1' {in} {out}").name, "a script");
    }
}
