//! Finding records and report formats of warpcheck.
