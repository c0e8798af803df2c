//! Linking by imports and exports.
