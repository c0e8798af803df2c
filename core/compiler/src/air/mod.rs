//! A writer of AIR text.
