//! `suspects/`: a file for each failure that is in no group yet. It is written as soon as the failure is
//! seen, and removed only after a saved state counts it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use warpcheck_ir::{Case, text};
use warpcheck_reports::{FileError, read_json};
use warpcheck_script::{write_amber, write_vkscript};

use super::search::Bench;
use crate::error::Result;
use crate::folder::{OutDir, Recipe};
use crate::judge::{Context, Failure, Stage};
use crate::route::{Artifact, Choice, Lowering};
use crate::triage::Suspect;

const FOLDER: &str = "suspects";

/// A case by its position in the run, on a target by its place in the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Key {
    pub position: u64,
    pub target: usize,
}

impl Key {
    fn file(self) -> String {
        format!("{FOLDER}/{}-{}.json", self.position, self.target)
    }
}

/// What is kept in memory of a suspect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub key: Key,
    pub failure: Failure,
    /// Its size in SPIR-V.
    pub instructions: u64,
    /// When it was seen.
    pub seconds: f64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    entry: Entry,
    /// Those that each tool drew.
    flags: BTreeMap<usize, Vec<String>>,
    /// Tells whether the generator still makes this very program.
    fingerprint: u64,
    case: Program,
    /// What a reduction that was cut short had made of it.
    best: Option<Program>,
    /// The user's shader that it is made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shader: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Program {
    recipe: Recipe,
    /// In our text form, or as a script.
    text: String,
}

impl Program {
    fn of(case: &Case, lowering: &Lowering) -> Self {
        Self { recipe: Recipe::of(lowering), text: text::print(case) }
    }

    /// A script that cannot be written is left empty, and is made again from its index.
    fn of_suspect(Suspect { route, program, .. }: &Suspect) -> Self {
        let script = |case| write_amber(case, "").or_else(|_| write_vkscript(case, "")).ok();
        let text = program.as_ir().map(text::print).or_else(|| script(program.as_spirv()?));
        Self { recipe: Recipe::of(&route.lowering()), text: text.unwrap_or_default() }
    }

    fn parse(&self, path: &Path) -> Result<Artifact> {
        Ok(match text::is_wir(&self.text) {
            true => {
                text::parse(&self.text).map_err(|error| FileError::invalid(path, error))?.into()
            }
            false => warpcheck_script::parse(&self.text, path)
                .map_err(|error| FileError::invalid(path, error))?
                .case
                .into(),
        })
    }
}

/// Writes a case that has failed.
pub(super) fn put(bench: &Bench, key: Key, suspect: &Suspect, instructions: u64) -> Result<Entry> {
    let Suspect { route, program, failure } = suspect;
    let entry =
        Entry { key, failure: failure.without_places(), instructions, seconds: bench.seconds() };
    let flags = route.tools().filter_map(|tool| match tool.stage() {
        Stage::Tool(position) => Some((position, tool.flags()?.into())),
        _ => None,
    });
    let case = Program::of_suspect(suspect);
    let stored = Stored {
        entry,
        flags: flags.collect(),
        fingerprint: program.fingerprint(),
        case,
        best: None,
        shader: route.shader.as_deref().map(Into::into),
    };
    bench.out.write_json(&key.file(), &stored)?;
    Ok(stored.entry)
}

/// The suspect of `entry`, and the best case that an earlier reduction of it reached.
pub(super) fn get(bench: &Bench, entry: &Entry) -> Result<(Suspect, Option<Suspect>)> {
    let path = bench.out.path().join(entry.key.file());
    let (stored, subject) = (read_json::<Stored>(&path)?, &bench.subjects[entry.key.target]);
    let suspect = |program: Artifact, Program { recipe, .. }: &Program| {
        let mut route = subject.source.route_for(program.form(), &recipe.lowering(&path)?);
        route.shader = stored.shader.as_deref().map(Into::into);
        let route = route.settled(|position| Some(Choice::Flags(stored.flags.get(&position)?)));
        let route = subject.deadline.apply(&route);
        Result::<_>::Ok(Suspect { route, program, failure: entry.failure.clone() })
    };
    // A program that is read back may be numbered otherwise, and then give another module.
    let again = bench.draw(entry.key, &mut Context::default())?.0.ok().map(|drawn| drawn.program);
    let again = again.filter(|program| program.fingerprint() == stored.fingerprint);
    let program = again.map_or_else(|| stored.case.parse(&path), Ok)?;
    let best = stored.best.as_ref().map(|best| suspect(best.parse(&path)?, best));
    Ok((suspect(program, &stored.case)?, best.transpose()?))
}

/// Notes how far a reduction got.
pub(super) fn keep_best(out: &OutDir, key: Key, (case, lowering): &(Case, Lowering)) -> Result<()> {
    let stored: Stored = read_json(&out.path().join(key.file()))?;
    out.write_json(&key.file(), &Stored { best: Some(Program::of(case, lowering)), ..stored })
}

/// The entries that an earlier run left.
pub(super) fn entries(out: &OutDir) -> Result<Vec<Entry>> {
    let read = |name: String| Ok(read_json::<Stored>(&out.path().join(name))?.entry);
    out.list(FOLDER).into_iter().map(read).collect()
}

pub(super) fn remove(out: &OutDir, keys: &[Key]) -> Result<()> {
    let names: Vec<String> = keys.iter().map(|key| key.file()).collect();
    out.remove(|name| names.iter().any(|it| it == name))
}
