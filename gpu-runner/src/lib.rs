//! Runs SPIR-V on Vulkan drivers in worker processes for warpcheck.
