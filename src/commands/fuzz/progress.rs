//! What a user sees of a run: one live line on a terminal, and a plain line now and then in a log.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use warpcheck_harness::campaign::{Event, Reducing};
use warpcheck_harness::interrupt;
use warpcheck_reports::{Change, Difference, Finding, Summary};

use crate::output::say;

/// How often a log gets a line at first. The pause then grows, so that a long run's log stays short.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

fn note(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Makes Ctrl-C and SIGTERM stop the run cleanly, and a second one at once.
pub fn stop_on_signals() {
    // Without a handler a signal simply kills the run, which can then be resumed.
    let _ = ctrlc::set_handler(|| {
        if interrupt::request() {
            std::process::exit(130);
        }
    });
}

/// Shows the events of a run.
pub struct Display {
    out: PathBuf,
    line: Option<ProgressBar>,
    logged: Instant,
    pause: Duration,
}

impl Display {
    /// For a run that writes to `out`.
    pub fn new(out: &Path) -> Self {
        let line = std::io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{spinner} {wide_msg}");
            let line = ProgressBar::new_spinner()
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            line.enable_steady_tick(Duration::from_millis(200));
            line.with_message("starting")
        });
        Self { out: out.into(), line, logged: Instant::now(), pause: FIRST_PAUSE }
    }

    /// Shows one event.
    pub fn show(&mut self, event: Event<'_>) {
        match event {
            Event::Started(summary) => self.above(|| describe_start(summary)),
            Event::ProbesCutShort(target) => self.above(|| {
                say(format_args!(
                    "warning: --time was too short to learn all that {target} refuses"
                ));
            }),
            Event::Progress { summary, suspects, reducing } => {
                let waiting = (suspects > 0).then(|| format!("; triage: {suspects} to look into"));
                let reducing: String =
                    reducing.iter().map(|it| format!(", {}", progress(*it))).collect();
                self.status(format!(
                    "{}{}{reducing}",
                    totals(summary),
                    waiting.unwrap_or_default()
                ));
            }
            Event::Reducing(reducing) => self.status(progress(reducing)),
            Event::Found(finding) => self.above(|| describe_finding(finding, &self.out)),
            _ => {}
        }
    }

    fn above(&self, print: impl FnOnce()) {
        match &self.line {
            Some(line) => line.suspend(print),
            None => print(),
        }
    }

    fn status(&mut self, text: String) {
        if let Some(line) = &self.line {
            line.set_message(text);
        } else if self.logged.elapsed() >= self.pause {
            note(&text);
            (self.logged, self.pause) =
                (Instant::now(), self.pause.mul_f64(1.25).min(LONGEST_PAUSE));
        }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.line.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn progress(Reducing { instructions, calls }: Reducing) -> String {
    format!("reducing: {instructions} instructions after {calls} runs")
}

fn describe_start(summary: &Summary) {
    for target in &summary.targets {
        let role = if target.is_baseline { "baseline" } else { "target" };
        say(format_args!("{role} {}: {}", target.name, target.version));
        if !target.avoided.is_empty() {
            say(format_args!("  programs do without: {}", target.avoided.join(", ")));
        }
    }
    for stale in summary.known.iter().filter(|known| known.stale) {
        say(format_args!(
            "warning: the known bug `{}` is stale: it no longer reproduces",
            stale.name
        ));
    }
    for earlier in &summary.earlier_versions {
        say(format_args!(
            "warpcheck {} made the cases up to {}; only it can make those again",
            earlier.version, earlier.cases
        ));
    }
    let resumed = (summary.cases > 0).then(|| format!(", resuming after {} cases", summary.cases));
    say(format_args!("seed {}{}", summary.seed.unwrap_or_default(), resumed.unwrap_or_default()));
}

fn describe_finding(finding: &Finding, out: &Path) {
    let known = finding.known.as_ref().map(|name| format!(" (known as {name})"));
    if finding.change != Change::New {
        return say(format_args!("{}: {}", finding.change, finding.title));
    }
    say(format_args!("found{}: {}", known.unwrap_or_default(), finding.title));
    describe_failure(&finding.differences, &finding.message);
    let state = match (finding.intermittent, finding.reduced) {
        (true, _) => format!(", {}", finding.repeats),
        (false, false) => ", not fully reduced".into(),
        (false, true) => String::new(),
    };
    say(format_args!(
        "  {} instructions{state}, in {}",
        finding.instructions,
        out.join(&finding.dir).display()
    ));
}

/// Prints the first values that differ, and the first lines of what was said.
pub fn describe_failure(differences: &[Difference], message: &str) {
    for it in differences.iter().take(3) {
        say(format_args!(
            "  {} at byte {}: expected {}, got {}",
            it.buffer, it.offset, it.expected, it.actual
        ));
    }
    message.lines().take(4).for_each(|line| say(format_args!("  {line:.200}")));
}

/// The state of a campaign in one line.
pub fn totals(summary: &Summary) -> String {
    let time = humantime::format_duration(Duration::from_secs(summary.wall_seconds as u64));
    let searched = summary.search_seconds.unwrap_or(summary.wall_seconds);
    let rate = summary.checked as f64 / searched.max(0.001);
    let own = summary.findings.iter().filter(|finding| finding.change == Change::New);
    let (failed, groups): (u64, _) = (own.clone().map(|finding| finding.count).sum(), own.count());
    let findings = match groups {
        0 => "no findings".into(),
        _ => format!("{groups} finding{} in {failed} of them", if groups == 1 { "" } else { "s" }),
    };
    format!(
        "{time}: {} cases, {} checked ({rate:.1}/s), {findings}",
        summary.cases, summary.checked
    )
}
