//! What a worker and its parent say to each other. Buffers follow a message as raw bytes.
//!
//! The worker opens with a [`Greeting`], is told the index of its device and its reach, and then answers each
//! [`Job`] with [`News`].

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use warpcheck_ir::PrimaryMap;
use warpcheck_ir::image::Image;
use warpcheck_ir::launch::{Addresses, BufferId, Pipeline, PipelineId, ShaderId, Step};
use warpcheck_ir::spirv::Spirv;
use warpcheck_process::role::Role;

use crate::device::DeviceInfo;

/// The value of its variable is one of the two below.
pub(crate) const ROLE: Role = Role { name: "warpcheck-worker", variable: "WARPCHECK_WORKER" };
pub(crate) const PLAIN: &str = "plain";
pub(crate) const VALIDATING: &str = "validating";

/// The devices, or why there are none.
pub(crate) type Greeting = Result<Vec<DeviceInfo>, String>;

/// What a logical device has beyond the features that are always on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extras {
    pub robust: bool,
    pub robust2: bool,
    pub robust_images: bool,
    pub extensions: BTreeSet<String>,
}

/// A checked launch that the device supports.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub extras: Extras,
    pub shaders: PrimaryMap<ShaderId, Spirv>,
    pub pipelines: PrimaryMap<PipelineId, Pipeline>,
    pub steps: Vec<Step>,
    pub buffers: PrimaryMap<BufferId, Outline>,
}

/// A buffer without its bytes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outline {
    pub length: usize,
    pub image: Option<Image>,
    pub addresses: Addresses,
    /// Something holds its device address.
    pub addressed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Failure {
    OutOfMemory(String),
    Rejected(String),
    DeviceLost,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    /// The pipelines are made, and the device is about to get its commands.
    Submitting,
    Done(Reply),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reply {
    /// Buffers follow only if there is none.
    pub failure: Option<Failure>,
    /// All that the process has used so far.
    pub cpu: Duration,
}
