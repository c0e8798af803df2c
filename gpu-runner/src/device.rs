//! What is known about one Vulkan device.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::image::Format;

/// What kind of hardware a device is, from most to least like a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with its own memory.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A GPU behind a hypervisor.
    Virtual,
    /// A software driver.
    Cpu,
    /// None of these.
    Other,
}

/// A device, its driver, and what it can run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The device's own name.
    pub name: String,
    /// What kind of hardware it is.
    pub kind: DeviceKind,
    /// The driver's name.
    pub driver: String,
    /// The driver's version, as the driver words it.
    pub driver_version: String,
    /// The Vulkan version that it supports, such as `1.3.230`.
    pub api_version: String,
    /// The features and limits that programs must keep to.
    pub profile: DeviceProfile,
    /// The Vulkan names of all features that workers can enable, the profile's included.
    pub features: BTreeSet<String>,
    /// The extensions that it lists, or has as part of its Vulkan version.
    pub extensions: BTreeSet<String>,
    pub(crate) binding_limits: BindingLimits,
    pub(crate) image_limits: ImageLimits,
}

/// What images a device has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ImageLimits {
    /// The `VkFormatFeatureFlags` of each format, for images and for texel buffers.
    pub formats: BTreeMap<Format, [u32; 2]>,
    /// In one shader.
    pub storage_images: u32,
    pub sampled_images: u32,
    pub samplers: u32,
    /// The longest side of an image with one, two and three axes.
    pub sides: [u32; 3],
    pub layers: u32,
    pub buffer_texels: u32,
}

/// Limits that matter to a launch but not to a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BindingLimits {
    pub sets: u32,
    pub storage_alignment: u64,
    pub uniform_alignment: u64,
    pub dynamic_storage_buffers: u32,
    pub dynamic_uniform_buffers: u32,
    /// The most subgroups in a workgroup of a required subgroup size; 0 if none can be required.
    pub sized_subgroups: u32,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, driver, driver_version, .. } = self;
        match name.contains(driver) {
            true => write!(f, "{name}, {driver_version}"),
            false => write!(f, "{name}, {driver} {driver_version}"),
        }
    }
}
