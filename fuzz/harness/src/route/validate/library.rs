//! The life of a resident validator, which calls the C interface of SPIRV-Tools. Its standard input is a
//! socket to its parent.

use std::error::Error;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::time::Duration;

use libloading::{Library, Symbol};
use warpcheck_process::framing::{receive, send};
use warpcheck_process::role;

use super::resident::{ROLE, Reply, Request};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Handle = *mut c_void;

/// Each flag of `spirv-val`, and the option of the library that it turns on.
const OPTIONS: [(&str, &str); 6] = [
    ("--allow-localsizeid", "AllowLocalSizeId"),
    ("--allow-vulkan-32-bit-bitwise", "AllowVulkan32BitBitwise"),
    ("--relax-block-layout", "RelaxBlockLayout"),
    ("--scalar-block-layout", "ScalarBlockLayout"),
    ("--uniform-buffer-standard-layout", "UniformBufferStandardLayout"),
    ("--workgroup-scalar-block-layout", "WorkgroupScalarBlockLayout"),
];

warpcheck_process::serve!(ROLE, |library: &OsStr| drop(serve(library)));

fn serve(library: &OsStr) -> Result<()> {
    let mut parent = role::parent()?;
    // SAFETY: the library is the one that `spirv-val` came with, and this process is there to run it.
    let tools = Tools(unsafe { Library::new(library) }?);
    send(&mut parent, &tools.release()?)?;
    let mut reported = Duration::ZERO;
    loop {
        let is_valid = tools.accepts(&receive(&mut parent)?)?;
        let used = role::cpu();
        send(&mut parent, &Reply { is_valid, cpu: used - std::mem::replace(&mut reported, used) })?;
    }
}

/// `spv_const_binary_t`.
#[repr(C)]
struct Binary {
    words: *const u32,
    count: usize,
}

struct Tools(Library);

impl Tools {
    /// The function called `name`, which must be of type `F`.
    unsafe fn get<F>(&self, name: &str) -> Result<Symbol<'_, F>> {
        // SAFETY: the caller answers for the type.
        Ok(unsafe { self.0.get(name.as_bytes()) }?)
    }

    /// Its name and version, as the first two words of `spirv-val --version` give them.
    fn release(&self) -> Result<String> {
        type Details = unsafe extern "C" fn() -> *const c_char;
        // SAFETY: this is the type in libspirv.h, and the result is a static string.
        let details =
            unsafe { CStr::from_ptr(self.get::<Details>("spvSoftwareVersionDetailsString")?()) };
        Ok(details.to_str()?.split_whitespace().take(2).collect::<Vec<_>>().join(" "))
    }

    fn accepts(&self, Request { flags, words }: &Request) -> Result<bool> {
        type Parse = unsafe extern "C" fn(*const c_char, *mut c_int) -> bool;
        type Context = unsafe extern "C" fn(c_int) -> Handle;
        type Options = unsafe extern "C" fn() -> Handle;
        type Set = unsafe extern "C" fn(Handle, bool);
        type Validate = unsafe extern "C" fn(Handle, Handle, *const Binary, *mut Handle) -> c_int;
        type Destroy = unsafe extern "C" fn(Handle);

        let [_, name, switches @ ..] = &flags[..] else { return Ok(false) };
        let option = |switch: &String| OPTIONS.iter().find(|(flag, _)| flag == switch);
        let Some(wanted) = switches.iter().map(option).collect::<Option<Vec<_>>>() else {
            return Ok(false);
        };
        let (name, mut env) = (CString::new(name.as_str())?, 0);
        let binary = Binary { words: words.as_ptr(), count: words.len() };
        // SAFETY: these are the types in libspirv.h, each handle is live where it is used, and the
        // diagnostic may be null.
        unsafe {
            if !self.get::<Parse>("spvParseTargetEnv")?(name.as_ptr(), &raw mut env) {
                return Ok(false);
            }
            let context = self.get::<Context>("spvContextCreate")?(env);
            let options = self.get::<Options>("spvValidatorOptionsCreate")?();
            for (_, option) in wanted {
                self.get::<Set>(&format!("spvValidatorOptionsSet{option}"))?(options, true);
            }
            // Names are only for messages, and making them takes another pass over the module.
            if let Ok(set) = self.get::<Set>("spvValidatorOptionsSetFriendlyNames") {
                set(options, false);
            }
            let validate = self.get::<Validate>("spvValidateWithOptions")?;
            let status = validate(context, options, &raw const binary, std::ptr::null_mut());
            self.get::<Destroy>("spvValidatorOptionsDestroy")?(options);
            self.get::<Destroy>("spvContextDestroy")?(context);
            Ok(status == 0)
        }
    }
}
