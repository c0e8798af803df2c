//! Catches miscompiles in GPU compute compilers by checking them against a reference interpreter.
//!
//! A [`Tester`] gives random, well-defined SPIR-V programs to your compiler, runs what comes out, and
//! reduces the first one that it gets wrong. It needs `spirv-val` on the `PATH`, and no GPU.
//!
//! ```
//! fn optimise(words: &[u32]) -> Result<Vec<u32>, String> {
//!     Ok(words.to_vec())
//! }
//!
//! warpcheck::Tester::compiler(optimise)?.run(0..10)?;
//! # Ok::<(), warpcheck::Error>(())
//! ```

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub use warpcheck_compiler::source::Dialect as Language;
use warpcheck_harness::property::pipeline::{Checked, Checker, Report};
use warpcheck_harness::{Avoid, RunLimits, Target, Verdict};
pub use warpcheck_ir::{Builder, Effect, Extension, Type, Value};

/// Checks one compiler or driver.
#[derive(Clone)]
pub struct Tester {
    checker: Checker,
    seed: u64,
    /// What is wrong with a name that it was told to avoid.
    slip: Option<String>,
}

/// How many programs a [`Tester::run`] could check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Programs that the target got right.
    pub checked: u64,
    /// Programs without a verdict, such as those that it refused.
    pub discarded: u64,
}

impl Tester {
    /// Tests a function from the words of a SPIR-V module to those of another.
    ///
    /// An `Err` refuses the module, which is no bug: the function is probed here, and programs then do
    /// without what it refuses. A panic is a crash. It runs with no limit on time or memory.
    pub fn compiler<E: fmt::Display>(
        compile: impl Fn(&[u32]) -> Result<Vec<u32>, E> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let compile = move |words: &[u32]| compile(words).map_err(|refusal| refusal.to_string());
        Self::new(Target::from_function("compiler", Arc::new(compile)).map_err(Error::other)?)
    }

    /// Tests a function from the text of a shader to SPIR-V. The entry point is `main`. An error is a refusal,
    /// and a panic is a crash.
    pub fn front_end<E: fmt::Display>(
        language: Language,
        compile: impl Fn(&str) -> Result<Vec<u32>, E> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let compile =
            Arc::new(move |text: &str| compile(text).map_err(|refusal| refusal.to_string()));
        Self::new(Target::from_front_end("compiler", language, compile).map_err(Error::other)?)
    }

    /// Tests what `--target` would name, such as `vulkan`, `self` or `cmd:naga {in} {out}`.
    ///
    /// ```
    /// let tester = warpcheck::Tester::target("self")?.seed(7).profile("control")?.avoid("switch");
    /// assert_eq!(tester.run(0..5)?.checked, 5);
    /// # Ok::<(), warpcheck::Error>(())
    /// ```
    pub fn target(name: &str) -> Result<Self, Error> {
        let spec = name.parse().map_err(Error::other)?;
        Self::new(Target::open(&spec, &RunLimits::default()).map_err(Error::other)?)
    }

    fn new(target: Target) -> Result<Self, Error> {
        let mut checker = Checker::new(target);
        checker.back_off().map_err(Error::other)?;
        Ok(Self { checker, seed: 0, slip: None })
    }

    /// Takes programs from another seed than 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Makes only programs of one profile, such as `int`, `control` or `float`.
    pub fn profile(mut self, name: &str) -> Result<Self, Error> {
        let profile =
            name.parse().map_err(|_| Error::other(format!("unknown profile `{name}`")))?;
        self.checker.source.config.profile = Some(profile);
        Ok(self)
    }

    /// Makes programs do without an op, scalar type or shape, such as `smod` or `f16`. An unknown name
    /// makes every check of a generated program an error.
    #[must_use]
    pub fn avoid(mut self, name: &str) -> Self {
        match name.parse::<Avoid>() {
            Ok(name) => self.checker.source.avoid([name]),
            Err(slip) => self.slip = Some(slip.to_string()),
        }
        self
    }

    /// Checks the programs with these indices, up to the first bug. Checking none is an error too.
    pub fn run(&self, cases: Range<u64>) -> Result<Stats, Error> {
        let (mut stats, mut reason) = (Stats::default(), String::from("the range is empty"));
        for index in cases {
            match self.verdict(&warpcheck_generator::entropy(self.seed, index))? {
                None => stats.checked += 1,
                Some(why) => (stats.discarded, reason) = (stats.discarded + 1, why),
            }
        }
        if stats.checked == 0 {
            Err(Error::other(format!("no program got a verdict: {reason}")))
        } else {
            Ok(stats)
        }
    }

    /// Checks the program that any `bytes` stand for, as a fuzz target does.
    ///
    /// ```
    /// warpcheck::Tester::target("self")?.check_bytes(b"whatever the fuzzer made")?;
    /// # Ok::<(), warpcheck::Error>(())
    /// ```
    pub fn check_bytes(&self, bytes: &[u8]) -> Result<(), Error> {
        self.verdict(bytes).map(drop)
    }

    /// How the program that `bytes` stand for fails, if it does, without the cost of reducing it. Failures that
    /// only reduction can tell apart have the same text, so a fuzz target can pass over those that it has seen.
    pub fn symptom(&self, bytes: &[u8]) -> Result<Option<String>, Error> {
        Ok(match self.check(bytes)? {
            Checked::Failed(counterexample) => Some(counterexample.symptom()),
            Checked::Agreed | Checked::Discarded(_) => None,
        })
    }

    fn check(&self, bytes: &[u8]) -> Result<Checked, Error> {
        self.slip.iter().try_for_each(|slip| Err(Error::other(slip)))?;
        self.checker.check(bytes).map_err(Error::other)
    }

    /// Checks one program in the text form of a `.wir` file, which may use `extensions` as `ext.NAME`.
    /// The reference interpreter says what is right; a program without a verdict is an error.
    ///
    /// ```
    /// let program = "wir 1
    ///     global data: [i32] read_write 0:0
    ///     kernel main size(1, 1, 1) {
    ///       data[0] = udiv(84, data[0])
    ///     }
    ///     buffer data = u32 [2]
    ///     pipeline main = main {
    ///       storage 0:0 = data
    ///     }
    ///     dispatch main 1, 1, 1";
    /// let tester = warpcheck::Tester::target("self")?;
    /// tester.check_text(program, &[])?;
    /// let undefined = tester.check_text(&program.replace("[2]", "[0]"), &[]).unwrap_err();
    /// assert!(undefined.bug().is_none() && undefined.to_string().contains("divisor is zero"));
    /// # Ok::<(), warpcheck::Error>(())
    /// ```
    pub fn check_text(&self, text: &str, extensions: &[Arc<dyn Extension>]) -> Result<(), Error> {
        let case = warpcheck_ir::text::parse_with(text, extensions).map_err(Error::other)?;
        let checked = self.checker.check_program(case.into()).map_err(Error::other)?;
        conclude(checked)?.map_or(Ok(()), |why| Err(Error::other(why)))
    }

    fn verdict(&self, bytes: &[u8]) -> Result<Option<String>, Error> {
        conclude(self.check(bytes)?)
    }
}

/// A bug as an error, or why there is no verdict.
fn conclude(checked: Checked) -> Result<Option<String>, Error> {
    match checked {
        Checked::Agreed => Ok(None),
        Checked::Discarded(discard) => Ok(Some(discard.to_string())),
        Checked::Failed(counterexample) => match counterexample.reduce().map_err(Error::other)? {
            Ok(report) => Err(Error(Cause::Bug(Bug(Box::new(report))))),
            Err(Verdict::NoVerdict(discard)) => Ok(Some(discard.to_string())),
            Err(_) => Ok(None),
        },
    }
}

/// A reduced program that the target gets wrong. It prints as a bug report in Markdown.
///
/// ```
/// let drops_the_end = |words: &[u32]| Ok::<_, String>(words[..words.len() - 1].to_vec());
/// let error = warpcheck::Tester::compiler(drops_the_end)?.run(0..1).unwrap_err();
/// let bug = error.bug().unwrap();
/// assert_eq!(bug.kind(), "invalid-output");
/// println!("{}, in {} instructions:\n{bug}", bug.title(), bug.instructions());
/// # Ok::<(), warpcheck::Error>(())
/// ```
#[derive(Debug)]
pub struct Bug(Box<Report>);

impl Bug {
    /// `wrong-result`, `invalid-output`, `crash` or `hang`.
    pub fn kind(&self) -> &'static str {
        self.0.finding().kind.into()
    }

    /// The bug in one line.
    pub fn title(&self) -> &str {
        &self.0.finding().title
    }

    /// Whether the fault lies before the target: in warpcheck's compiler, or in an [`Extension`].
    pub fn is_ours(&self) -> bool {
        self.0.finding().ours
    }

    /// The SPIR-V instructions in the reduced module.
    pub fn instructions(&self) -> u64 {
        self.0.finding().instructions
    }

    /// Writes the report and the reproducer, as scripts, assembly and binary, to a new folder.
    pub fn save(&self, dir: impl AsRef<Path>) -> Result<(), Error> {
        self.0.save(dir.as_ref()).map_err(Error::other)
    }
}

impl fmt::Display for Bug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// A bug in the target, or why it could not be tested. `Debug` prints the same text as `Display`, so
/// that `unwrap` and `?` in a test show the whole report.
pub struct Error(Cause);

enum Cause {
    Bug(Bug),
    Other(String),
}

impl Error {
    fn other(error: impl ToString) -> Self {
        Self(Cause::Other(error.to_string()))
    }

    /// The bug, if one was found.
    pub fn bug(&self) -> Option<&Bug> {
        if let Cause::Bug(bug) = &self.0 { Some(bug) } else { None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::Bug(bug) => fmt::Display::fmt(bug, f),
            Cause::Other(message) => f.write_str(message),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
