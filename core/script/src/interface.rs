//! Checks that a pipeline gives an entry point all that it uses. A driver that is given less may do anything.

use warpcheck_ir::image::Dim;
use warpcheck_ir::launch::{Descriptor, Launch, Pipeline, Slot};
use warpcheck_ir::spirv::Spirv;

use crate::error::{Error, Result};
use crate::reflect::{Count, Kind, Reflection, Resource};

/// Checks that `pipeline` names an entry point of the valid `module`, and binds all that it uses.
pub(crate) fn check(module: &Spirv, pipeline: &Pipeline, launch: &Launch) -> Result {
    let Ok(module) = Reflection::new(module) else { return Ok(()) };
    for variable in module.variables(&pipeline.entry)? {
        let Kind::Bound(slot, count, resource) = variable.kind else { continue };
        let count = if let Count::Fixed(count) = count { count as usize } else { 1 };
        let binding = pipeline.bindings.get(&slot).filter(|it| it.views.len() >= count);
        let has_samplers = pipeline.samplers.get(&slot).is_some_and(|it| it.len() >= count);
        let (fits, kind) = match resource {
            Resource::Sampler => (has_samplers, "sampler".into()),
            Resource::Buffer(descriptor, _) => (
                binding.is_some_and(|it| it.descriptor == descriptor),
                format!("{descriptor} buffer"),
            ),
            Resource::Image(ty) => {
                let views = binding.filter(|it| it.descriptor == ty.descriptor).map(|it| &it.views);
                let fits = views.is_some_and(|views| {
                    views.iter().all(|view| {
                        let image = launch.buffers.get(view.buffer).and_then(|it| it.image);
                        image.is_some_and(|it| (it.dim == Dim::Buffer) == (ty.dim == Dim::Buffer))
                    })
                });
                let usage = match ty.descriptor {
                    Descriptor::Image => "storage",
                    _ if ty.has_sampler => "combined sampler and",
                    _ => "sampled",
                };
                (fits && (has_samplers || !ty.has_sampler), format!("{usage} {}", ty.dim))
            }
        };
        if !fits {
            let what = if count == 1 { format!("a {kind}") } else { format!("{count} {kind}s") };
            let (Slot { set, binding }, name) = (slot, &pipeline.name);
            return Err(Error::invalid(format!(
                "the shader needs {what} at set {set}, binding {binding}, which pipeline `{name}` does not bind"
            )));
        }
    }
    Ok(())
}
