//! Reads a physical device's features and limits, and adds what is known about its driver.

use std::collections::BTreeSet;
use std::ffi::{CStr, FromBytesUntilNulError};

use ash::vk;
use warpcheck_ir::device::{DeviceProfile, Feature, Limits};
use warpcheck_ir::spirv::SpirvVersion;

use super::features::{Chain, PROMOTED, ROWS, Row, Since};
use super::{NEWEST_MINOR, abilities};
use crate::device::{BindingLimits, DeviceInfo, DeviceKind, ImageLimits};

/// The first Mesa in which long loops were seen to run to their end.
const MESA_WITHOUT_LOOP_BUDGET: u32 = 26;

pub(crate) struct Adapter {
    pub info: DeviceInfo,
    pub(super) handle: vk::PhysicalDevice,
    pub(super) queue_family: u32,
    pub(super) rows: Vec<&'static Row>,
    /// The extensions that every logical device enables.
    pub(super) enabled: BTreeSet<&'static str>,
    /// The extensions that are part of its Vulkan version.
    core: BTreeSet<&'static str>,
}

#[derive(Default)]
struct Properties {
    base: vk::PhysicalDeviceProperties,
    subgroup: vk::PhysicalDeviceSubgroupProperties<'static>,
    sizes: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
    floats: vk::PhysicalDeviceFloatControlsProperties<'static>,
    driver: vk::PhysicalDeviceDriverProperties<'static>,
}

fn text(name: Result<&CStr, FromBytesUntilNulError>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

fn version(packed: u32) -> String {
    let (major, minor) = (vk::api_version_major(packed), vk::api_version_minor(packed));
    format!("{major}.{minor}.{}", vk::api_version_patch(packed))
}

impl Adapter {
    pub(super) fn describe(
        entry: &ash::Entry,
        instance: &ash::Instance,
        handle: vk::PhysicalDevice,
    ) -> Option<Self> {
        // SAFETY: `handle` is a device of `instance`.
        let (base, queues, listed) = unsafe {
            (
                instance.get_physical_device_properties(handle),
                instance.get_physical_device_queue_family_properties(handle),
                instance.enumerate_device_extension_properties(handle).ok()?,
            )
        };
        let minor =
            Some(vk::api_version_minor(base.api_version).min(NEWEST_MINOR)).filter(|&it| it > 0)?;
        let queue_family =
            queues.iter().position(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE))?;
        let mut extensions: BTreeSet<_> =
            listed.iter().map(|it| text(it.extension_name_as_c_str())).collect();

        let of_rows = ROWS.iter().filter_map(|row| match row.since {
            Since::Extension(name, until) => Some((name, until)),
            Since::Core(_) | Since::Eleven => None,
        });
        let (core, optional): (Vec<_>, Vec<_>) =
            of_rows.chain(PROMOTED).partition(|it| it.1 <= minor);
        let core: BTreeSet<_> = core.into_iter().map(|it| it.0).collect();
        // A device that lists the portability subset must have it enabled.
        let wanted = optional.into_iter().map(|it| it.0).chain(["VK_KHR_portability_subset"]);
        let enabled: BTreeSet<_> = wanted.filter(|it| extensions.contains(*it)).collect();
        extensions.extend(core.iter().map(|&name| name.into()));
        let present = |row: &&Row| match row.since {
            Since::Core(first) => minor >= first,
            Since::Extension(name, _) => enabled.contains(name),
            Since::Eleven => minor == 1,
        };
        let rows: Vec<_> = ROWS.iter().filter(present).collect();

        let mut chain = Chain::new(&rows, |_| false);
        // SAFETY: the chain has only structures that the device knows, each with room to spare.
        unsafe { (instance.fp_v1_1().get_physical_device_features2)(handle, chain.head()) };
        let properties = Properties::query(instance, handle, &extensions);
        let features = chain.names().map(String::from).chain(properties.features()).collect();
        let images = abilities::image_limits(instance, handle, &base.limits);
        let mut info = properties.info(minor, features, extensions, images);
        if info.profile.has(Feature::CooperativeMatrix) {
            info.profile.products = abilities::products(entry, instance, handle);
        }
        Some(Self { info, handle, queue_family: queue_family as u32, rows, enabled, core })
    }

    /// Whether a job that needs the extension `name` needs a logical device of its own.
    pub(super) fn must_enable(&self, name: &str) -> bool {
        !self.core.contains(name) && !self.enabled.contains(name)
    }
}

impl Properties {
    fn query(
        instance: &ash::Instance,
        handle: vk::PhysicalDevice,
        extensions: &BTreeSet<String>,
    ) -> Self {
        let mut this = Self::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut this.subgroup);
        if extensions.contains("VK_EXT_subgroup_size_control") {
            all = all.push_next(&mut this.sizes);
        }
        if extensions.contains("VK_KHR_shader_float_controls") {
            all = all.push_next(&mut this.floats);
        }
        if extensions.contains("VK_KHR_driver_properties") {
            all = all.push_next(&mut this.driver);
        }
        // SAFETY: the device has Vulkan 1.1 and each chained structure.
        unsafe { instance.get_physical_device_properties2(handle, &mut all) };
        this.base = all.properties;
        this
    }

    /// The properties that count as features.
    fn features(&self) -> Vec<String> {
        use vk::SubgroupFeatureFlags as Class;
        let mut features = vec![Feature::Images.to_string()];
        let classes = [
            (Class::BASIC, Feature::SubgroupBasic),
            (Class::VOTE, Feature::SubgroupVote),
            (Class::ARITHMETIC, Feature::SubgroupArithmetic),
            (Class::BALLOT, Feature::SubgroupBallot),
            (Class::SHUFFLE, Feature::SubgroupShuffle),
            (Class::SHUFFLE_RELATIVE, Feature::SubgroupShuffleRelative),
            (Class::CLUSTERED, Feature::SubgroupClustered),
            (Class::QUAD, Feature::SubgroupQuad),
        ];
        let supported =
            classes.into_iter().filter(|it| self.subgroup.supported_operations.contains(it.0));
        features.extend(supported.map(|(_, feature)| feature.to_string()));

        let it = &self.floats;
        let modes = [
            (
                "RoundingModeRTE",
                [
                    it.shader_rounding_mode_rte_float16,
                    it.shader_rounding_mode_rte_float32,
                    it.shader_rounding_mode_rte_float64,
                ],
            ),
            (
                "RoundingModeRTZ",
                [
                    it.shader_rounding_mode_rtz_float16,
                    it.shader_rounding_mode_rtz_float32,
                    it.shader_rounding_mode_rtz_float64,
                ],
            ),
            (
                "DenormPreserve",
                [
                    it.shader_denorm_preserve_float16,
                    it.shader_denorm_preserve_float32,
                    it.shader_denorm_preserve_float64,
                ],
            ),
            (
                "DenormFlushToZero",
                [
                    it.shader_denorm_flush_to_zero_float16,
                    it.shader_denorm_flush_to_zero_float32,
                    it.shader_denorm_flush_to_zero_float64,
                ],
            ),
            (
                "SignedZeroInfNanPreserve",
                [
                    it.shader_signed_zero_inf_nan_preserve_float16,
                    it.shader_signed_zero_inf_nan_preserve_float32,
                    it.shader_signed_zero_inf_nan_preserve_float64,
                ],
            ),
        ];
        for (mode, flags) in modes {
            let widths = [16, 32, 64].into_iter().zip(flags).filter(|it| it.1 != vk::FALSE);
            features.extend(widths.map(|(width, _)| format!("shader{mode}Float{width}")));
        }
        let independence = [it.rounding_mode_independence, it.denorm_behavior_independence];
        if independence == [vk::ShaderFloatControlsIndependence::ALL; 2] {
            features.push(Feature::FloatControlsIndependence.to_string());
        }
        features
    }

    fn info(
        &self,
        minor: u32,
        features: BTreeSet<String>,
        extensions: BTreeSet<String>,
        image_limits: ImageLimits,
    ) -> DeviceInfo {
        let (base, sizes) = (&self.base, &self.sizes);
        let driver_version =
            Some(text(self.driver.driver_info_as_c_str())).filter(|it| !it.is_empty());
        let driver_version = driver_version.unwrap_or_else(|| version(base.driver_version));
        let mut profile = DeviceProfile::minimal().with_subgroup_size(self.subgroup.subgroup_size);
        profile.spirv = match minor {
            1 if extensions.contains("VK_KHR_spirv_1_4") => SpirvVersion::V1_4,
            1 => SpirvVersion::V1_3,
            2 => SpirvVersion::V1_5,
            _ => SpirvVersion::V1_6,
        };
        profile.features = features.iter().filter_map(|name| name.parse().ok()).collect();
        if sizes.min_subgroup_size > 0 {
            profile.min_subgroup_size = sizes.min_subgroup_size;
            profile.max_subgroup_size = sizes.max_subgroup_size;
        }
        profile.limits = limits(&base.limits);
        if self.driver.driver_id == vk::DriverId::MESA_LLVMPIPE {
            add_lavapipe_limits(&mut profile.limits, &driver_version);
        }
        let can_require =
            sizes.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        DeviceInfo {
            name: text(base.device_name_as_c_str()),
            kind: match base.device_type {
                vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::Discrete,
                vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
                vk::PhysicalDeviceType::VIRTUAL_GPU => DeviceKind::Virtual,
                vk::PhysicalDeviceType::CPU => DeviceKind::Cpu,
                _ => DeviceKind::Other,
            },
            driver: text(self.driver.driver_name_as_c_str()),
            driver_version,
            api_version: version(base.api_version),
            profile,
            features,
            extensions,
            image_limits,
            binding_limits: BindingLimits {
                sets: base.limits.max_bound_descriptor_sets,
                storage_alignment: base.limits.min_storage_buffer_offset_alignment,
                uniform_alignment: base.limits.min_uniform_buffer_offset_alignment,
                dynamic_storage_buffers: base.limits.max_descriptor_set_storage_buffers_dynamic,
                dynamic_uniform_buffers: base.limits.max_descriptor_set_uniform_buffers_dynamic,
                sized_subgroups: if can_require {
                    sizes.max_compute_workgroup_subgroups
                } else {
                    0
                },
            },
        }
    }
}

fn limits(device: &vk::PhysicalDeviceLimits) -> Limits {
    let mut limits = Limits::default();
    limits.workgroup_invocations = device.max_compute_work_group_invocations;
    limits.workgroup_size = device.max_compute_work_group_size;
    limits.workgroup_count = device.max_compute_work_group_count;
    limits.workgroup_bytes = device.max_compute_shared_memory_size;
    limits.push_constant_bytes = device.max_push_constants_size;
    limits.storage_buffers = device.max_per_stage_descriptor_storage_buffers;
    limits.uniform_buffers = device.max_per_stage_descriptor_uniform_buffers;
    limits.storage_range = device.max_storage_buffer_range;
    limits.uniform_range = device.max_uniform_buffer_range;
    limits.filter_bits = device.sub_texel_precision_bits.min(device.mipmap_precision_bits);
    limits
}

/// Limits that lavapipe has but does not report. `version` reads like `Mesa 22.3.6 (LLVM 15.0.6)`.
fn add_lavapipe_limits(limits: &mut Limits, version: &str) {
    let major = version.strip_prefix("Mesa ").and_then(|it| it.split('.').next()?.parse().ok());
    limits.nesting = 80;
    limits.loop_budget =
        major.is_none_or(|it: u32| it < MESA_WITHOUT_LOOP_BUDGET).then_some(65_535);
}
