//! A Vulkan driver that forwards every call to another, and plants faults where it is given a module.
//!
//! Its settings are in `MANIFEST.faults`, beside the manifest that `VK_DRIVER_FILES` names. The first line is
//! the real driver's library, and each other line is a [fault](faults).
#![expect(unsafe_code, reason = "a driver is a library of C functions")]

mod faults;

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::{LazyLock, OnceLock};

use ash::vk;
use libloading::Library;

type Function = unsafe extern "system" fn();

static SETTINGS: LazyLock<String> = LazyLock::new(|| {
    let manifest = std::env::var("VK_DRIVER_FILES").expect("a manifest is named");
    std::fs::read_to_string(manifest + ".faults").expect("the settings are beside the manifest")
});
static REAL: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: the library is a Vulkan driver.
    unsafe { Library::new(SETTINGS.lines().next().unwrap_or_default()) }
        .expect("the real driver opens")
});
static GET_DEVICE_FUNCTION: OnceLock<vk::PFN_vkGetDeviceProcAddr> = OnceLock::new();
static CREATE_MODULE: OnceLock<vk::PFN_vkCreateShaderModule> = OnceLock::new();

/// # Safety
///
/// As the loader's interface says.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(
    version: *mut u32,
) -> vk::Result {
    type Negotiate = unsafe extern "system" fn(*mut u32) -> vk::Result;
    // SAFETY: every driver has this function.
    unsafe {
        REAL.get::<Negotiate>(b"vk_icdNegotiateLoaderICDInterfaceVersion").expect("it is a driver")(
            version,
        )
    }
}

/// # Safety
///
/// As the loader's interface says.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> Option<Function> {
    // SAFETY: every driver has this function.
    unsafe {
        let real = REAL.get::<vk::PFN_vkGetInstanceProcAddr>(b"vk_icdGetInstanceProcAddr").ok()?;
        Some(stand_in(name, real(instance, name)?))
    }
}

/// Ours, if we have a function of this `name`, and otherwise the `real` one.
unsafe fn stand_in(name: *const c_char, real: Function) -> Function {
    // SAFETY: the name says which type a function has.
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"vkGetDeviceProcAddr" => {
                GET_DEVICE_FUNCTION
                    .get_or_init(|| transmute::<Function, vk::PFN_vkGetDeviceProcAddr>(real));
                transmute::<vk::PFN_vkGetDeviceProcAddr, Function>(get_device_function)
            }
            b"vkCreateShaderModule" => {
                CREATE_MODULE
                    .get_or_init(|| transmute::<Function, vk::PFN_vkCreateShaderModule>(real));
                transmute::<vk::PFN_vkCreateShaderModule, Function>(create_module)
            }
            _ => real,
        }
    }
}

unsafe extern "system" fn get_device_function(
    device: vk::Device,
    name: *const c_char,
) -> Option<Function> {
    // SAFETY: the arguments are the caller's.
    unsafe { Some(stand_in(name, GET_DEVICE_FUNCTION.get()?(device, name)?)) }
}

unsafe extern "system" fn create_module(
    device: vk::Device,
    info: *const vk::ShaderModuleCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    module: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: the arguments are the caller's, with other words.
    unsafe {
        let mut words = std::slice::from_raw_parts((*info).p_code, (*info).code_size / 4).to_vec();
        SETTINGS.lines().skip(1).for_each(|fault| faults::plant(fault, &mut words));
        CREATE_MODULE.wait()(device, &(*info).code(&words), allocator, module)
    }
}
