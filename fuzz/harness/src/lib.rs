//! Targets, campaigns and the reducer of warpcheck.
//!
//! A [`case`] goes along a [`route`] of compilers to an executor, and [`judge`] alone says what came of
//! it. Triage turns a failure into a finding, and a [`campaign`] does both for many generated cases. This
//! crate serves the `warpcheck` crate, whose API is the stable one.

pub mod campaign;
pub mod case;
pub mod conform;
mod error;
mod folder;
pub mod invent;
mod judge;
mod known;
mod meter;
pub mod property;
mod reduce;
mod replay;
pub mod route;
mod single;
mod triage;

pub use warpcheck_process::{Cancel, interrupt};

pub use self::case::{Avoid, Case, Shader, Shaders, Source};
pub use self::error::Error;
pub use self::folder::{Existing, OutDir, Record};
pub use self::judge::{
    Context, Discard, Failure, Mismatch, Reason, Stage, Symptom, Trial, Validation, Verdict, judge,
};
pub use self::known::KnownBugs;
pub use self::meter::stable_hash;
pub use self::replay::replay_on;
pub use self::route::{Artifact, DriverSetup, Lowering, Route, RunLimits, Target, TargetSpec};
pub use self::single::{Reduced, Reduction};
pub use self::triage::shape::Opcode;
