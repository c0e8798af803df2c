//! Standard output. A reader that has gone, as after `| head`, does not change the exit status, but results
//! that could not be written for any other reason do.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::sync::OnceLock;

static FAILURE: OnceLock<io::Error> = OnceLock::new();

/// Lets `write` print.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    let mut out = BufWriter::new(io::stdout().lock());
    if let Err(error) = write(&mut out).and_then(|()| out.flush())
        && error.kind() != ErrorKind::BrokenPipe
    {
        FAILURE.get_or_init(|| error);
    }
}

/// Prints lines of results, without the characters that a terminal would obey.
pub fn say(lines: impl std::fmt::Display) {
    let text = lines.to_string().replace(|it: char| it.is_control() && it != '\n', "");
    print(|out| writeln!(out, "{text}"));
}

/// Fails if anything that was printed is lost.
pub fn check() -> anyhow::Result<()> {
    FAILURE.get().map_or(Ok(()), |error| Err(anyhow::anyhow!("cannot write the output: {error}")))
}
