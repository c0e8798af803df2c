//! Passes on values.

mod composites;
pub(super) mod dead_code;
pub(super) mod fold;
pub(super) mod numbering;
pub(super) mod propagate;
pub(super) mod simplify;
pub(super) mod strength;
