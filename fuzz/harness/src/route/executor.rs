//! The last stage of a route: what runs the SPIR-V.

use std::sync::Arc;

use warpcheck_ir::spirv::SpirvCase;
use warpcheck_process::Exit;

use super::Route;
use super::driver::Driver;
use super::identity::Identity;
use super::template::{Template, Way};
use crate::judge::{Context, Reason, Stop, Symptom};

#[derive(Clone)]
pub(crate) enum Executor {
    Oracle,
    Driver(Arc<Driver>),
    Test(Arc<Test>),
}

impl Executor {
    /// Its name and version, unless it is the oracle.
    pub fn identity(&self) -> Option<(String, String)> {
        match self {
            Self::Oracle => None,
            Self::Driver(driver) => {
                let name = driver.device.name.split(" (").next().unwrap_or_default();
                Some((name.into(), driver.device.to_string()))
            }
            Self::Test(test) => Some((test.identity.name.clone(), test.identity.version.clone())),
        }
    }

    /// The text of `--target` for it, unless it is the oracle.
    pub(super) fn exact(&self) -> Option<String> {
        match self {
            Self::Oracle => None,
            Self::Driver(driver) => Some(driver.exact()),
            Self::Test(test) => Some(format!("test:{}", shell_words::join(&test.template.0))),
        }
    }
}

/// A user's command that exits with status 0 if it finds a case interesting.
pub(crate) struct Test {
    pub template: Template,
    identity: Identity,
}

impl Test {
    pub(super) fn open(mut template: Template) -> Result<Self, crate::Error> {
        if !template.0.iter().any(|word| word.contains("{in")) {
            template.0.push("{in}".into());
        }
        Ok(Self { identity: Identity::of(&template)?, template })
    }

    /// Shows it a valid case that expects the right values.
    pub fn ask(&self, case: &SpirvCase, route: &Route, cx: &mut Context) -> Result<(), Stop> {
        let Some(module) = case.shaders.values().next() else { return Ok(()) };
        let mut files = vec![("spv", module.to_bytes())];
        type Writer = fn(&SpirvCase, &str) -> Result<String, warpcheck_script::Error>;
        let writers: [(_, Writer); 2] = [
            ("amber", warpcheck_script::write_amber),
            ("shader_test", warpcheck_script::write_vkscript),
        ];
        for (name, write) in writers.into_iter().filter(|it| self.template.names(Way::In, it.0)) {
            let text = write(case, "").map_err(|error| Reason::Unsupported.because(error))?;
            files.push((name, text.into_bytes()));
        }
        let inputs: Vec<_> = files.iter().map(|(name, bytes)| (*name, &bytes[..])).collect();
        let ran = self.template.run(&inputs, module.version().vulkan_env(), route, cx)?.ran;
        match ran.exit {
            Exit::Code(0) => Err(Symptom::Interesting(ran.printed).into()),
            _ => Ok(()),
        }
    }
}
