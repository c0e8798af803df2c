//! What tells one crash from another: the line that states its cause, and the calls that led to it.
//!
//! A failed assertion in a source file says all. One in a header, or a cause with no place, is shared by
//! many bugs and needs the calls too. Banners and a shell's notices say nothing.

use warpcheck_process::stack::{Frame, Stack};
use warpcheck_reports::Finding;

use super::signature::{is_place, normalise};

/// How many calls identify a crash.
const CALLS: usize = 3;

/// Words, in lower case, by which the line that states a crash's cause is told from other output.
const CAUSES: [&str; 11] = [
    "panicked",
    "assert",
    "sanitizer:",
    "runtime error:",
    "unreachable executed",
    "internal compiler error",
    "llvm error",
    "aco error",
    "nir validation failed",
    "what():",
    "fatal",
];
/// What a shell says when its child dies.
const NOTICES: [&str; 7] = [
    "Segmentation fault",
    "Aborted",
    "Illegal instruction",
    "Trace/breakpoint trap",
    "Bus error",
    "Floating point exception",
    "Bad system call",
];
/// How the names start of libraries through which any crash passes, and of functions that only end a process.
const RUNTIMES: &str =
    "libc. libc- libpthread libstdc++ libc++ libgcc_s ld-linux ld-musl libasan libubsan";
const ENDINGS: &str = "__ abort raise gsignal pthread_kill std::terminate std::sys:: std::process::abort \
                       std::panicking:: core::panicking:: llvm::report_fatal_error llvm::llvm_unreachable";
/// A script that kills itself has its interpreter's stack, whatever its reason.
const INTERPRETERS: &str = "dash bash zsh busybox python libpython perl libperl";

fn starts_with_any(list: &str, name: Option<&String>) -> bool {
    name.is_some_and(|name| list.split(' ').any(|start| name.starts_with(start)))
}

/// Whether a tool that printed this and failed has crashed, rather than refused its input.
pub(crate) fn shows_crash(printed: &str) -> bool {
    let marks = [
        "panicked at",
        "Sanitizer:",
        "UNREACHABLE executed",
        "Segmentation fault",
        "internal compiler error",
    ];
    marks.iter().any(|mark| printed.contains(mark))
        || printed.lines().any(|line| line.contains("Assertion") && line.contains("failed"))
}

fn is_cause(line: &str) -> bool {
    let line = line.to_lowercase();
    CAUSES.iter().any(|cause| line.contains(cause))
}

/// Whether `text` would be part of the cause of most crashes.
pub(crate) fn is_generic(text: &str) -> bool {
    const WORDS: &str =
        "assert assertion failed failure panicked at internal compiler error fatal thread";
    let text = text.to_lowercase();
    let mut words = text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    words.all(|word| WORDS.split(' ').any(|generic| generic == word))
}

/// The lines of `said` that might differ from one crash to another.
pub(crate) fn own_words(said: &str) -> Vec<&str> {
    let is_banner = |line: &str| {
        let is_boxed =
            ['*', '|', '#', '='].iter().any(|&it| line.starts_with(it) && line.ends_with(it));
        let is_plea = ["bug report", "report this", "file a bug", "file an issue"]
            .iter()
            .any(|plea| line.to_lowercase().contains(plea));
        (is_boxed || is_plea) && !line.split(' ').any(is_place)
            || !line.contains(char::is_alphanumeric)
    };
    let is_notice = |line: &str| {
        NOTICES.iter().any(|notice| {
            line.trim_end_matches(" (core dumped)") == *notice
                || line.contains(": line ") && line.contains(notice)
        })
    };
    said.lines().map(str::trim).filter(|line| !is_banner(line) && !is_notice(line)).collect()
}

/// A line of a sanitizer's or debugger's stack, such as `#0 0x4f in fold(int) a.cc:3`.
fn printed_frame(line: &str) -> Option<Frame> {
    let name = line.trim().strip_prefix('#')?.split_once(" in ")?.1.split(['(', ' ']).next()?;
    Some(Frame { function: Some(name.into()), ..Frame::default() })
}

/// The stack of a crash: the one that it printed, or else the one that was `traced`, if that means anything.
pub(crate) fn stack(said: &str, traced: Stack) -> Stack {
    let frames: Vec<_> = said.lines().filter_map(printed_frame).take(20).collect();
    let is_script = own_calls(&traced)
        .next()
        .is_some_and(|it| starts_with_any(INTERPRETERS, it.module.as_ref()));
    match (frames.is_empty(), is_script) {
        (false, _) => Stack { frames, overflowed: false },
        (true, false) => traced,
        (true, true) => Stack::default(),
    }
}

fn own_calls(stack: &Stack) -> impl Iterator<Item = &Frame> {
    stack.frames.iter().filter(|it| {
        !starts_with_any(RUNTIMES, it.module.as_ref())
            && !starts_with_any(ENDINGS, it.function.as_ref())
    })
}

/// A crash, as far as it can be told from others.
#[derive(Clone, Debug, Default)]
pub(crate) struct Crash {
    /// Empty if it gave none.
    pub cause: String,
    /// The innermost first. Below a driver's own come ours, and generated code has no names.
    pub calls: Vec<Frame>,
    overflowed: bool,
}

impl Crash {
    /// Unless it `chose` to end, its last words need not have anything to do with it.
    pub fn new(said: &str, stack: &Stack, chose: bool) -> Self {
        let is_outside = |it: &Frame| {
            it.module
                .as_deref()
                .is_some_and(|it| it == "warpcheck" || it.starts_with("libvulkan.so"))
        };
        let calls: Vec<_> = own_calls(stack).take_while(|it| !is_outside(it)).cloned().collect();
        let is_generated =
            calls.first().is_some_and(|it| it.module.is_none() && it.function.is_none());
        let calls = if is_generated { Vec::new() } else { calls };
        let mut lines = own_words(said);
        lines.retain(|line| printed_frame(line).is_none());
        let cause = match lines.iter().position(|line| is_cause(line)) {
            // Rust and ACO go on in the next line, and tint after a heading, with the types of the case in quotes.
            Some(at) if lines[at].ends_with(':') => match lines[at + 1..] {
                [heading, rest, ..] if heading.ends_with(':') => {
                    format!("{} {}", lines[at], String::from_iter(rest.split('\'').step_by(2)))
                }
                _ => lines[at..lines.len().min(at + 2)].join(" "),
            },
            Some(at) => lines[at].into(),
            None if chose || calls.is_empty() => lines.last().copied().unwrap_or_default().into(),
            None => String::new(),
        };
        Self { cause, calls, overflowed: stack.overflowed }
    }

    /// As far as `finding` has recorded it.
    pub fn of(finding: &Finding) -> Self {
        Self { cause: finding.cause.clone(), ..Self::new("", &finding.stack, false) }
    }

    /// The calls that identify it; none if its cause does that alone.
    pub fn labels(&self) -> Vec<String> {
        let is_own_place =
            |word: &str| is_place(word) && !word.contains(".h:") && !word.contains(".hpp:");
        let count = if self.cause.split(' ').any(is_own_place) { 0 } else { CALLS };
        self.calls.iter().take(count).map(Frame::label).collect()
    }

    fn in_words(&self, cause: &str) -> String {
        let calls = match (self.labels().join(" < "), self.overflowed) {
            (calls, true) => format!("stack overflow in {calls}"),
            (calls, false) if calls.is_empty() => calls,
            (calls, false) => format!("in {calls}"),
        };
        format!("{cause} {calls}").trim().into()
    }

    /// One line for people; empty if it died silently, nobody knows where.
    pub fn gist(&self) -> String {
        self.in_words(&self.cause)
    }

    /// The same without what varies from case to case.
    pub fn signature(&self) -> String {
        self.in_words(&normalise(&self.cause))
    }

    /// Whether it is surely not `other`, even if that was seen in another build, where lines and offsets
    /// have moved and other calls are inlined.
    pub fn differs_from(&self, other: &Self) -> bool {
        let claim = |it: &Self| {
            let words = it.cause.split(' ').filter(|word| !is_place(word) && !word.ends_with(':'));
            is_cause(&it.cause).then(|| normalise(&words.collect::<Vec<_>>().join(" ")))
        };
        if let (Some(own), Some(other)) = (claim(self), claim(other)) {
            return own != other;
        }
        let is_missing = |from: &Self, other: &Self| {
            let top = other.calls.first().filter(|top| top.function.is_some());
            top.is_some_and(|top| from.calls.iter().all(|it| it.function != top.function))
        };
        is_missing(self, other) && is_missing(other, self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(names: &str) -> Stack {
        let frame = |name: &str| match name.split_once('+') {
            Some((module, _)) => {
                Frame { module: Some(module.into()), offset: 16, ..Frame::default() }
            }
            None => Frame { function: Some(name.into()), ..Frame::default() },
        };
        Stack { frames: names.split_whitespace().map(frame).collect(), overflowed: false }
    }

    fn signature(said: &str, names: &str) -> String {
        Crash::new(said, &stack(said, calls(names)), true).signature()
    }

    #[test]
    fn a_crash_is_known_by_its_assertion_or_its_calls() {
        let panic = "thread 'main' (77) panicked at src/a.rs:10:5:\nindex 4 is bad\nnote: x";
        assert_eq!(
            signature(panic, "f"),
            "thread 'main' (N) panicked at src/a.rs:10:5: index N is bad"
        );
        let shared = "vector.h:9: Assertion `i < n' failed.";
        assert_eq!(signature(shared, "libc.so.6+ abort at f"), format!("{shared} in at < f"));
        let printed = "#0 0x1 in __asan_report\n#1 0x2 in Fold(int) a.cc:3\n#2 0x3 in Run b.cc:9";
        assert_eq!(signature(printed, "f"), "in Fold < Run");
        assert_eq!(signature("", "liba.so+ warpcheck+ f"), "in liba.so+0x10");
        assert_eq!(signature("Segmentation fault (core dumped)", "libc.so.6+ dash+"), "");
    }

    #[test]
    fn a_banner_is_no_cause() {
        let banner = "*****\n* The compiler has met an unexpected error. *\n* *\n*****";
        assert_eq!(signature(banner, ""), "");
        assert_eq!(signature(&format!("no type 7\n{banner}\nAborted"), ""), "no type N");
    }

    #[test]
    fn a_heading_is_no_cause() {
        let of = |error: &str| {
            let said = format!(
                "a.cc:78 internal compiler error:\n=====\n== Validation failed:\n=====\n{error}\n"
            );
            Crash::new(&said, &Stack::default(), true).signature()
        };
        assert_eq!(of(":16:2 error: 'u32' is wrong"), of(":9:3 error: 'vec2<f32>' is wrong"));
        assert_ne!(of(":16:2 error: 'u32' is wrong"), of(":16:2 error: no block"));
    }

    #[test]
    fn builds_may_differ_in_lines_offsets_and_inlining() {
        let differ = |[one, other]: [(&str, &str); 2]| {
            let crash = |(said, names)| Crash::new(said, &calls(names), false);
            crash(one).differs_from(&crash(other))
        };
        assert!(!differ([("old: a.c:1: Assertion x", "f"), ("new: b/a.c:2: Assertion x", "g")]));
        assert!(differ([("a.c:1: Assertion x", "f"), ("a.c:1: Assertion y", "f")]));
        assert!(!differ([("", "inlined f run"), ("", "f run")]));
        assert!(!differ([("", "liba.so+"), ("", "f run")]));
        assert!(differ([("", "g run"), ("", "f run")]));
    }
}
