//! What the two writers share.

use warpcheck_ir::launch::{Check, Launch, Step};

use crate::Limits;
use crate::error::{Error, Result};

/// Values on one line.
pub(crate) const PER_LINE: usize = 16;

/// No script is written that is too long to be read.
fn too_long(bytes: usize) -> Option<Error> {
    let limit = Limits::default().file_bytes;
    let error = || Error::limit(format!("the script would be over the limit of {limit} bytes"));
    (bytes as u64 > limit).then(error)
}

/// A script being written. It stops growing once it is too long.
#[derive(Default)]
pub(crate) struct Text(String);

impl Text {
    pub fn line(&mut self, line: impl AsRef<str>) {
        if !self.is_full() {
            self.0.extend([line.as_ref(), "\n"]);
        }
    }

    /// Any text, as comments that no reader takes for more.
    pub fn comment(&mut self, comment: &str) {
        for line in comment.split(['\n', '\r']).filter(|_| !comment.is_empty()) {
            let line = format!("# {}", line.trim_end_matches(['\\', ' ']));
            let is_read = [crate::requirement::COMMENT, crate::amber::CHECK_COMMENT]
                .map(|it| line.starts_with(it));
            self.line(
                if is_read.contains(&true) { line.replacen(' ', "  ", 1) } else { line }.trim_end(),
            );
        }
    }

    pub fn rows(&mut self, values: impl Iterator<Item = String>) {
        let mut values = values.peekable();
        while values.peek().is_some() && !self.is_full() {
            self.line(Vec::from_iter(values.by_ref().take(PER_LINE)).join(" "));
        }
    }

    pub fn is_full(&self) -> bool {
        too_long(self.0.len()).is_some()
    }

    pub fn finish(self) -> Result<String> {
        too_long(self.0.len()).map_or_else(|| Ok(format!("{}\n", self.0.trim_end())), Err)
    }
}

/// A checked copy of `launch` in which the writes that open it are part of the buffers.
pub(crate) fn with_first_writes_done(launch: &Launch) -> Result<Launch> {
    launch.check().map_err(|error| Error::invalid(error.to_string()))?;
    let expected = launch.expectations.iter().map(|it| match &it.check {
        Check::Values { values, .. } => values.len(),
        Check::Same { .. } | Check::Close { .. } => 0,
    });
    // Each takes a digit and a space at least.
    too_long(2 * expected.sum::<usize>()).map_or(Ok(()), Err)?;
    let mut launch = launch.clone();
    let count = launch.steps.iter().take_while(|step| matches!(step, Step::Write { .. })).count();
    for step in launch.steps.drain(..count) {
        if let Step::Write { at, bytes } = step {
            launch.buffers[at.buffer].bytes[at.offset as usize..][..bytes.len()]
                .copy_from_slice(&bytes);
        }
    }
    Ok(launch)
}
