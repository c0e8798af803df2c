//! How a worker process is started.

use std::process::Command;
use std::{env, io};

use serde::{Deserialize, Serialize};

use crate::protocol;
use crate::selector::Selector;

/// Set unless the user's environment or [`WorkerConfig::env`] has another value.
const DEFAULT_ENV: [(&str, &str); 4] = [
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("__GL_SHADER_DISK_CACHE", "0"),
    // Mesa's layer for this would reorder the devices, and needs a display.
    ("NODEVICE_SELECT", "1"),
    // Enough for workgroups to race, without a thread for every core in every worker.
    ("LP_NUM_THREADS", "2"),
];

/// How far a worker takes a case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    /// It runs it.
    #[default]
    Dispatch,
    /// It only creates the pipelines, which a driver can do with no hardware.
    Compile,
}

/// How to start workers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerConfig {
    /// The device.
    pub selector: Selector,
    /// How far cases are taken.
    pub reach: Reach,
    /// Whether cases run in the calling process, for a debugger. Nothing then survives a crash or ends a
    /// hang, and the process may have no other thread that reads the environment.
    pub in_process: bool,
    /// More environment for the driver, such as `GALLIVM_PERF=nopt`.
    pub env: Vec<(String, String)>,
    /// Whether to run under the Khronos validation layer. It starts true if `WARPCHECK_VALIDATION`
    /// is set, or if the loader's own variables name that layer.
    pub validation: bool,
    /// Whether all that the driver and layers print is passed on to standard error. It starts true
    /// if `validation` does, or if `WARPCHECK_DRIVER_LOG` is set.
    pub echo: bool,
}

impl WorkerConfig {
    /// The defaults for one device.
    pub fn new(selector: Selector) -> Self {
        let is_set =
            |name| env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
        let names_layer = |name| env::var(name).is_ok_and(|layers| layers.contains("validation"));
        let validation = is_set("WARPCHECK_VALIDATION")
            || names_layer("VK_INSTANCE_LAYERS")
            || names_layer("VK_LOADER_LAYERS_ENABLE");
        let echo = validation || is_set("WARPCHECK_DRIVER_LOG");
        Self {
            selector,
            reach: Reach::Dispatch,
            in_process: false,
            env: Vec::new(),
            validation,
            echo,
        }
    }

    pub(crate) fn command(&self) -> io::Result<Command> {
        let role = if self.validation { protocol::VALIDATING } else { protocol::PLAIN };
        let mut command = protocol::ROLE.command(role);
        command.envs(DEFAULT_ENV.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
        if let Selector::Icd(path) = &self.selector {
            let named = |error| io::Error::other(format!("{}: {error}", path.display()));
            let path = path.metadata().and_then(|_| std::path::absolute(path)).map_err(named)?;
            command.env("VK_DRIVER_FILES", &path).env("VK_ICD_FILENAMES", &path);
        }
        command.envs(self.env.iter().cloned());
        Ok(command)
    }
}
