//! The `warpcheck` command, run as a user runs it, with a module for each topic. The tests that name
//! `vulkan` need lavapipe.

#[path = "../common/mod.rs"]
mod common;

mod amber;
mod browser;
mod children;
mod compile;
mod conform;
mod from;
mod green;
mod languages;
mod limits;
mod ownership;
mod released;
mod replay;
mod report;
mod run;
mod sequences;
mod verdicts;
