//! Passes on calls and returns.

pub(super) mod inline;
pub(super) mod returns;
