//! The `warpcheck` command, run as a user runs it, with a module for each topic. The tests that name
//! `vulkan` need lavapipe.

#[path = "../common/mod.rs"]
mod common;

mod browser;
mod compile;
mod conform;
mod limits;
mod report;
mod run;
