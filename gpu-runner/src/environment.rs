//! The environment variables that change what a driver does. Findings are shared, so nothing else is kept.

use std::collections::BTreeMap;

/// Values by name.
pub type Variables = BTreeMap<String, String>;

/// How their names start: Mesa's common code and its drivers, NVIDIA's driver, and MoltenVK.
const FAMILIES: &str = "MESA_ NIR_ GALLIUM_ GALLIVM_ LP_ LVP_ RADV_ ACO_ AMD_ AMDGPU_ INTEL_ ANV_ NVK_ NAK_ \
                        NOUVEAU_ TU_ IR3_ FD_ PANVK_ PAN_ BIFROST_ V3D_ V3DV_ HK_ AGX_ ASAHI_ PVR_ \
                        __GL_ __NV_ MVK_";
/// Other programs share some of those prefixes.
const SECRETS: &str = "TOKEN KEY SECRET PASSWORD PASSWD CREDENTIAL LICENSE AUTH";
/// Variables that make a driver read or write a file.
const FILES: &str = "FILE PATH DIR DUMP LOG TRACE REPLACE LOADER CONFIG";

fn has_any(words: &str, name: &str) -> bool {
    words.split(' ').any(|word| name.contains(word))
}

/// Whether a driver reads the variable `name`.
pub fn is_drivers(name: &str) -> bool {
    FAMILIES.split(' ').any(|family| name.starts_with(family))
        && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
        && !has_any(SECRETS, name)
}

/// Whether a stranger's setting only picks among a driver's options.
pub fn is_harmless(name: &str, value: &str) -> bool {
    is_drivers(name)
        && !has_any(FILES, name)
        && value.bytes().all(|it| it.is_ascii_alphanumeric() || b"_,+-".contains(&it))
}

/// Those that are set for this process.
pub fn current() -> Variables {
    let all = std::env::vars_os();
    let text =
        all.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    text.filter(|(name, _)| is_drivers(name)).collect()
}
