//! What the two writers share.

use warpcheck_ir::launch::{Launch, Step};

use crate::error::{Error, Result};

/// Values on one line.
pub(crate) const PER_LINE: usize = 16;

/// A script being written.
#[derive(Default)]
pub(crate) struct Text(String);

impl Text {
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.0.push_str(line.as_ref());
        self.0.push('\n');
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
        values.collect::<Vec<_>>().chunks(PER_LINE).for_each(|row| self.line(row.join(" ")));
    }

    pub fn finish(self) -> String {
        format!("{}\n", self.0.trim_end())
    }
}

/// A checked copy of `launch` in which the writes that open it are part of the buffers.
pub(crate) fn with_first_writes_done(launch: &Launch) -> Result<Launch> {
    launch.check().map_err(|error| Error::invalid(error.to_string()))?;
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
