//! Targets, campaigns and the reducer of warpcheck.
