//! Finds the tests under the paths that the user gave.
//!
//! Nothing that looks like a test is passed over: what cannot be run, such as a dangling link or a
//! FIFO, is listed with its fault and never opened.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use walkdir::WalkDir;

/// A test file.
pub struct File {
    /// Its absolute path.
    pub path: PathBuf,
    /// Its name in results.
    pub name: String,
}

impl File {
    /// Why it must not be opened. Reading a FIFO or a device may never end.
    pub fn fault(&self) -> Option<&'static str> {
        self.path.metadata().is_ok_and(|it| !it.is_file()).then_some("this is not a plain file")
    }
}

/// The tests under `roots` in order of name. Each is named from its root, unless two would clash.
pub fn find(roots: &[PathBuf], is_test: fn(&Path) -> bool) -> anyhow::Result<Vec<File>> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for root in roots {
        let unreadable = || format!("cannot read {}", root.display());
        let is_folder = root.metadata().with_context(unreadable)?.is_dir();
        for path in if is_folder { walk(root, is_test, &mut seen)? } else { vec![root.clone()] } {
            let absolute = std::path::absolute(&path).with_context(unreadable)?;
            let below = path.strip_prefix(root).ok().filter(|_| is_folder).unwrap_or(&path);
            if seen.insert(absolute.clone()) {
                found.push((File { path: absolute, name: name(below) }, name(&path)));
            }
        }
    }
    if BTreeSet::from_iter(found.iter().map(|(file, _)| &file.name)).len() < found.len() {
        found.iter_mut().for_each(|(file, whole)| file.name = std::mem::take(whole));
    }
    found.sort_by(|a, b| a.0.name.cmp(&b.0.name));
    Ok(found.into_iter().map(|(file, _)| file).collect())
}

fn name(path: &Path) -> String {
    path.components().collect::<PathBuf>().to_string_lossy().trim_start_matches("./").into()
}

/// The tests in the folders under `root` that are not in `seen` under any name.
fn walk(
    root: &Path,
    is_test: fn(&Path) -> bool,
    seen: &mut BTreeSet<PathBuf>,
) -> anyhow::Result<Vec<PathBuf>> {
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let mut tests = Vec::new();
    for entry in walk.filter_entry(|entry| {
        !entry.file_type().is_dir()
            || entry.path().canonicalize().map_or(true, |it| seen.insert(it))
    }) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => tests.push(entry.into_path()),
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => match error.path().filter(|it| it.is_symlink() && !it.exists()) {
                Some(dangling) => tests.push(dangling.into()),
                None => bail!("cannot search {}: {error}", root.display()),
            },
        }
    }
    tests.retain(|path| is_test(path));
    Ok(tests)
}
