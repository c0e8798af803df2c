//! Properties, as functions of bytes that both tests and fuzz targets call.

pub mod air;
pub mod artifact;
pub mod backend;
pub mod gradients;
pub mod graphs;
pub mod passes;
pub mod pipeline;
pub mod readers;
pub mod source;
