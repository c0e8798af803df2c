//! Every call into Vulkan. This code runs only in worker processes.
//!
//! Its calls are sound because the parent sends only launches that it has checked against the
//! device's features and limits, and because each handle outlives the commands that use it.
//! Instances and devices are never destroyed one by one: they end with the process.

mod abilities;
mod adapter;
mod commands;
mod features;
mod gpu;
mod pipeline;
mod resources;

use std::ffi::CStr;

use ash::vk;

pub(crate) use self::adapter::Adapter;
use self::gpu::Gpu;
use crate::config::Reach;
use crate::protocol::{Extras, Failure, Job};

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
/// The newest Vulkan that is asked for; later features are reached through their extensions.
const NEWEST_MINOR: u32 = 3;

type Result<T = ()> = std::result::Result<T, Failure>;

/// Names the call in its error.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Failure {
    move |error| match error {
        vk::Result::ERROR_DEVICE_LOST => Failure::DeviceLost,
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY
            if call != pipeline::COMPILE =>
        {
            Failure::OutOfMemory(call.into())
        }
        _ => Failure::Rejected(format!("{call} returned VK_{error:?}")),
    }
}

pub(crate) struct Instance {
    entry: ash::Entry,
    handle: ash::Instance,
}

impl Instance {
    pub fn open(validate: bool) -> std::result::Result<Self, String> {
        // SAFETY: the library is the system's Vulkan loader.
        let entry = unsafe { ash::Entry::load() }
            .map_err(|it| format!("the loader did not open ({it})"))?;
        let application = vk::ApplicationInfo::default()
            .application_name(c"warpcheck")
            .api_version(vk::make_api_version(0, 1, NEWEST_MINOR, 0));
        let layers = Vec::from_iter(validate.then_some(VALIDATION_LAYER.as_ptr()));
        // SAFETY: the loader is open.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) };
        // The loader hides drivers such as MoltenVK from a program that does not ask for them.
        let portability = ash::khr::portability_enumeration::NAME;
        let knows_portability =
            offered.iter().flatten().any(|it| it.extension_name_as_c_str() == Ok(portability));
        let (extensions, flags) = match knows_portability {
            true => {
                (vec![portability.as_ptr()], vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR)
            }
            false => Default::default(),
        };
        let info = vk::InstanceCreateInfo::default()
            .flags(flags)
            .enabled_extension_names(&extensions)
            .application_info(&application)
            .enabled_layer_names(&layers);
        // SAFETY: `info` and all that it points to outlive the call.
        match unsafe { entry.create_instance(&info, None) } {
            Ok(handle) => Ok(Self { entry, handle }),
            Err(vk::Result::ERROR_LAYER_NOT_PRESENT) => {
                Err("the validation layer is missing; on Debian or Ubuntu, run \
                 `sudo apt-get install vulkan-validationlayers`"
                    .into())
            }
            Err(error) => Err(format!("vkCreateInstance returned VK_{error:?}")),
        }
    }

    /// The devices that have Vulkan 1.1 and a compute queue.
    pub fn adapters(&self) -> Vec<Adapter> {
        // SAFETY: the instance is live.
        let handles = unsafe { self.handle.enumerate_physical_devices() }.unwrap_or_default();
        handles
            .into_iter()
            .filter_map(|handle| Adapter::describe(&self.entry, &self.handle, handle))
            .collect()
    }
}

/// Runs jobs on one physical device, with a logical device for each set of extras.
pub(crate) struct Runner {
    instance: Instance,
    adapter: Adapter,
    reach: Reach,
    gpus: Vec<(Extras, Gpu)>,
}

impl Runner {
    pub fn new(instance: Instance, adapter: Adapter, reach: Reach) -> Self {
        Self { instance, adapter, reach, gpus: Vec::new() }
    }

    /// Opens the logical device that most jobs use.
    pub fn prepare(&mut self) -> Result {
        self.gpu(Extras::default()).map(drop)
    }

    fn gpu(&mut self, mut extras: Extras) -> Result<usize> {
        extras.extensions.retain(|name| self.adapter.must_enable(name));
        if let Some(index) = self.gpus.iter().position(|(known, _)| *known == extras) {
            return Ok(index);
        }
        let mut gpu = Gpu::open(&self.instance.handle, &self.adapter, &extras)?;
        if self.reach == Reach::Dispatch {
            gpu.prepare_to_submit(self.adapter.queue_family)?;
        }
        self.gpus.push((extras, gpu));
        Ok(self.gpus.len() - 1)
    }

    /// Runs `job` on `bytes`, which are its buffers end to end.
    pub fn run(&mut self, job: &Job, bytes: &mut [u8], submitting: impl FnOnce()) -> Result {
        let index = self.gpu(job.extras.clone())?;
        let (gpu, info) = (&mut self.gpus[index].1, &self.adapter.info);
        match self.reach {
            Reach::Dispatch => commands::run(gpu, info, job, bytes, submitting),
            Reach::Compile => job.pipelines.values().try_for_each(|pipeline| {
                let module = &job.shaders[pipeline.shader];
                let compiled =
                    pipeline::Compiled::new(&gpu.device, info, module, pipeline, &job.buffers)?;
                // SAFETY: no command has used it.
                unsafe { compiled.destroy(&gpu.device) };
                Ok(())
            }),
        }
    }
}
