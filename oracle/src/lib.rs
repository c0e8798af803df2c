//! The reference interpreter of warpcheck.
