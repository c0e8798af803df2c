//! Analyses that passes share.
