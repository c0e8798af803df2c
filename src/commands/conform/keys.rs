//! Which line of a baseline is about which test. No line is ever about two.
//!
//! A line names the end of a path, so that one baseline serves runs from any folder of a suite.
//! Where several files end alike, it means the one that bears just that name, and never a file that
//! has a namesake higher up in the suite.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use warpcheck_reports::Baseline;

use crate::discover::File;

/// The name that each of `files` has, or would get, in the `baseline` that is at `path`.
pub fn keys(files: &[File], baseline: &Baseline, path: &Path) -> Vec<String> {
    let mut bearers = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        tails(&file.path).for_each(|tail| bearers.entry(tail).or_default().push(&file.name));
    }
    // A suite does not reach up to the folder that its user works in, or that holds its baseline.
    let outside = [std::env::current_dir().ok(), std::path::absolute(path).ok()];
    let outside: Vec<_> = outside.into_iter().flatten().collect();
    let key = |file: &File| {
        let is_its = |tail: &&str| {
            (*tail == file.name || bearers[tail].len() == 1)
                && !has_namesake_above(&file.path, tail, &outside)
        };
        let listed = tails(&file.path).filter(|tail| baseline.lists(tail)).find(is_its);
        let named = tails(&file.path).filter(|tail| Path::new(tail).ends_with(&file.name));
        let named: Vec<_> = named.collect();
        listed.or_else(|| named.into_iter().rfind(is_its)).unwrap_or(&file.name).to_owned()
    };
    files.iter().map(key).collect()
}

/// The ends of `path`, from the longest to the file's name.
fn tails(path: &Path) -> impl Iterator<Item = &str> {
    let mut parts = path.iter();
    std::iter::from_fn(move || Some(parts.as_path()).filter(|_| parts.next().is_some()))
        .filter_map(Path::to_str)
}

fn has_namesake_above(path: &Path, tail: &str, outside: &[PathBuf]) -> bool {
    let above = path.ancestors().skip(Path::new(tail).iter().count() + 1);
    above
        .take_while(|folder| !outside.iter().any(|it| it.starts_with(folder)))
        .any(|folder| folder.join(tail).is_file())
}
