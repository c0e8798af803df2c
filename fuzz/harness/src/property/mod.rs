//! Properties, as functions of bytes that both tests and fuzz targets call.

pub mod pipeline;
