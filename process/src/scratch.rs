//! The temporary folder of one run.

use std::io;
use std::path::{Path, PathBuf};

use crate::warden;

/// It is removed on drop, or by the warden if this process is killed.
#[derive(Debug)]
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    /// Makes an empty one.
    pub fn new() -> io::Result<Self> {
        tempfile::Builder::new().prefix(warden::post()?).tempdir().map(Self)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The path of a file in it.
    pub fn file(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }
}
