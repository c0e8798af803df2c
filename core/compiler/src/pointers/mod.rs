//! Untyped pointers into typed places.
