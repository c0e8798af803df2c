//! Messages without what varies from one case to the next: ids, addresses, counts and names.

const LONGEST: usize = 200;

/// Words by which the line that states a crash's cause is told from a tool's other output.
const CAUSES: [&str; 8] = [
    "panicked",
    "ssertion",
    "Sanitizer:",
    "runtime error:",
    "UNREACHABLE",
    "LLVM ERROR",
    "what():",
    "fatal",
];

/// Whether a tool that printed this and failed has crashed, rather than refused its input.
pub(crate) fn shows_crash(printed: &str) -> bool {
    let marks = ["panicked at", "Sanitizer:", "UNREACHABLE executed", "Segmentation fault"];
    marks.iter().any(|mark| printed.contains(mark))
        || printed.lines().any(|line| line.contains("Assertion") && line.contains("failed"))
}

/// The first line of `message`, normalised.
pub(crate) fn of_first_line(message: &str) -> String {
    normalise(message.lines().find(|line| !line.trim().is_empty()).unwrap_or_default())
}

/// A refusal in one line, without warnings and what varies from program to program.
pub(crate) fn of_refusal(printed: &str) -> String {
    let causes: Vec<&str> =
        printed.lines().filter(|line| !line.to_lowercase().contains("warn")).collect();
    let text = if causes.is_empty() { printed.into() } else { causes.join(" ") };
    let is_name = |word: &str| word.len() > 1 && word.starts_with('\'') && word.ends_with('\'');
    normalise(&text.split(' ').filter(|word| !is_name(word)).collect::<Vec<_>>().join(" "))
}

/// The cause of a crash, whose first line says how the process ended and whose others are what it
/// printed: its top frames, its assertion or its last words. Empty if it died silently.
pub(crate) fn of_crash(message: &str) -> String {
    let lines: Vec<&str> = message.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let frames: Vec<&str> = lines.iter().filter_map(|line| frame(line)).take(3).collect();
    match lines.iter().position(|line| CAUSES.iter().any(|cause| line.contains(cause))) {
        _ if !frames.is_empty() => frames.join(" < "),
        // Rust gives the place on one line and the message on the next.
        Some(at) if lines[at].ends_with(':') => {
            normalise(&lines[at..lines.len().min(at + 2)].join(" "))
        }
        Some(at) => normalise(lines[at]),
        None if lines.len() > 1 => normalise(lines[lines.len() - 1]),
        None => String::new(),
    }
}

/// The function in a line of a sanitizer's or debugger's stack, such as `#0 0x4f in fold(int) a.cc:3`.
fn frame(line: &str) -> Option<&str> {
    let name = line.strip_prefix('#')?.split_once(" in ")?.1.split(['(', ' ']).next()?;
    let noise = name.starts_with("__") || matches!(name, "abort" | "raise" | "pthread_kill");
    (!noise).then_some(name)
}

/// Replaces each number, and each name of a SPIR-V id, by `N`. Places in source files stay.
fn normalise(text: &str) -> String {
    let is_place =
        |word: &str| [".rs:", ".c:", ".cc:", ".cpp:", ".h:"].iter().any(|it| word.contains(it));
    let mut out = String::new();
    for word in text.split_whitespace() {
        if !out.is_empty() {
            out.push(' ');
        }
        if is_place(word) {
            out.push_str(word);
            continue;
        }
        let (mut in_number, mut in_name) = (false, false);
        for letter in word.chars() {
            let continues = letter.is_alphanumeric() || letter == '_';
            let starts = letter == '%' || (letter.is_ascii_digit() && !in_name);
            match (in_number && continues, starts) {
                (true, _) => {}
                (false, true) => out.push('N'),
                (false, false) => out.extend((!letter.is_control()).then_some(letter)),
            }
            in_number = starts || (in_number && continues);
            in_name = continues && !in_number;
        }
    }
    out.chars().take(LONGEST).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_addresses_do_not_tell_messages_apart() {
        let first =
            of_first_line("ID '12[%sum]' of i32 at 0x7ffe has not been defined\n  %9 = OpIAdd");
        assert_eq!(first, "ID 'N[N]' of i32 at N has not been defined");
        assert_eq!(first, of_first_line("ID '7[%7]' of i32 at 0xabc has not been defined"));
    }

    #[test]
    fn a_crash_is_known_by_its_frames_or_its_assertion() {
        let panic = "exit status 101\nthread 'main' (77) panicked at src/a.rs:10:5:\nindex 4 is bad\nnote: x";
        assert_eq!(of_crash(panic), "thread 'main' (N) panicked at src/a.rs:10:5: index N is bad");
        let stack =
            "SIGABRT\n#0 0x1 in __asan_report\n#1 0x2 in Fold(int) a.cc:3\n#2 0x3 in Run b.cc:9";
        assert_eq!(of_crash(stack), "Fold < Run");
        assert_eq!(of_crash("killed by SIGSEGV"), "");
    }
}
