//! The compiler of warpcheck: all of its own code that is under test.
//!
//! It shares no evaluation code with the oracle, and cannot import it.

pub mod air;
pub mod analysis;
pub mod autodiff;
pub mod back;
pub mod front;
pub mod graph;
pub mod link;
pub mod passes;
pub mod pointers;
mod rewrite;
pub mod source;
