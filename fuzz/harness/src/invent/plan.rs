//! All that may be chosen about the launch of one shader, as read from its module.

use std::collections::BTreeMap;

use spirv::{Op, Word};
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::image::Sampler;
use warpcheck_ir::launch::{
    Binding, Buffer, BufferId, Descriptor, Element, Groups, Pipeline, PipelineId, Requirement,
    ShaderId, Slot, Step, SubgroupControl, SubgroupSize, View,
};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{EntityRef, PrimaryMap};
use warpcheck_script::reflect::{
    Count, Field, ImageType, Kind, Reflection, Resource, Shape, TypeId, Variable,
};

use super::constants::{self, Setting};
use super::roles::{Role, Roles, Usage};
use crate::judge::{Discard, Reason};

const MOST_BUFFERS: usize = 1024;
const MOST_FIELDS: usize = 1024;
/// The descriptors in an array whose length the pipeline decides.
const OPEN_COUNT: u32 = 4;
/// Addresses that are behind this many others are null.
const DEEPEST: usize = 4;

pub(super) struct Plan {
    /// A script's own case, or the shader with every binding made and its buffers empty.
    pub case: SpirvCase,
    /// Its sizes, counts and constants are the user's.
    pub is_given: bool,
    /// What each invented buffer is for.
    pub rooms: PrimaryMap<BufferId, Room>,
    /// In the order in which they are filled.
    pub inputs: Vec<Input>,
    pub settings: Vec<Setting>,
    /// What to ask of subgroups, so that their results are promised.
    pub subgroups: SubgroupControl,
    /// The size of a subgroup on the device.
    pub lanes: u64,
    /// The blocks of the code that some launch might reach.
    pub labels: Vec<(ShaderId, Word)>,
}

pub(super) enum Room {
    /// Each way in which the shader declares it.
    Block(Descriptor, Vec<Shape>),
    /// What an address points to. The shader may step from one of these to the next.
    Pointee(Shape),
    Image(ImageType),
}

/// Bytes that hold inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    Push(PipelineId),
    Buffer(View),
}

/// One field of a block, in every item and every buffer that has it.
pub(super) struct Input {
    pub holders: Vec<Holder>,
    pub field: Field,
    /// `None` if the shader never reads it.
    pub usage: Option<Usage>,
    /// It is a setting for the whole dispatch, and no data.
    pub is_parameter: bool,
    pub link: Option<Link>,
}

/// Where an address leads.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub buffer: BufferId,
    /// The bytes from the target of one item's address to that of the next.
    pub step: u32,
    /// It leads on within its own buffer, and so begins at the second item.
    pub is_chain: bool,
}

fn unsupported(why: impl ToString) -> Discard {
    Reason::Unsupported.because(why)
}

/// The bytes from one value behind an address to the next; zero if it ends in an open array.
pub(super) fn step(pointee: &Shape) -> u32 {
    if pointee.size(0) == pointee.size(1) { pointee.size(0) } else { 0 }
}

impl Plan {
    /// For the launch of `case`, or if it has no pipeline for `entry` of its first module.
    pub fn new(
        case: &SpirvCase,
        entry: Option<&str>,
        device: &DeviceProfile,
    ) -> Result<Self, Discard> {
        let modules = case
            .shaders
            .values()
            .map(Reflection::new)
            .collect::<Result<Vec<_>, _>>()
            .map_err(unsupported)?;
        let is_given = !case.launch.pipelines.is_empty();
        let mut plan = Self {
            case: case.clone(),
            is_given,
            rooms: PrimaryMap::new(),
            inputs: Vec::new(),
            settings: Vec::new(),
            subgroups: subgroups(case, device),
            lanes: device.subgroup_size.into(),
            labels: Vec::new(),
        };
        if !is_given {
            let first = || Some(modules.first()?.entries().next()?.0);
            let entry = entry
                .or_else(first)
                .ok_or_else(|| unsupported("unsupported: a module with no compute entry point"))?;
            let pipeline = plan.case.launch.pipelines.push(Pipeline::new("main", entry));
            plan.case
                .launch
                .steps
                .push(Step::Dispatch { pipeline, groups: Groups::Direct([1; 3]) });
        }
        for id in plan.case.launch.pipelines.keys() {
            let Pipeline { shader, entry, .. } = plan.case.launch.pipelines[id].clone();
            let module = &modules[shader.index()];
            let (functions, variables) = (
                module.functions(&entry).map_err(unsupported)?,
                module.variables(&entry).map_err(unsupported)?,
            );
            let blocks = functions.iter().flat_map(|function| &function.blocks);
            let live = blocks.filter(|it| {
                it.instructions.first().is_some_and(|inst| inst.class.opcode != Op::Unreachable)
            });
            plan.labels.extend(live.filter_map(|block| Some((shader, block.label_id()?))));
            let roles = Roles::of(module, &functions, variables.iter().map(|it| it.id));
            if !is_given {
                plan.settings = constants::settings(module, device);
                variables.iter().try_for_each(|variable| plan.provide(id, variable))?;
            }
            variables.iter().for_each(|variable| plan.read(id, variable, (module, &roles)));
        }
        plan.labels.sort_unstable();
        plan.labels.dedup();
        // Where variables share bytes, floats come last and the narrowest of them last of all. Any bits are
        // an integer, and two tame halves are a tame float.
        plan.inputs.sort_by_key(|it| {
            (
                it.usage.is_some(),
                it.field.element.scalar().is_float().then(|| 8 - it.field.element.size()),
            )
        });
        Ok(plan)
    }

    fn add_buffer(&mut self, name: &str, room: Room) -> Option<BufferId> {
        let element = match &room {
            Room::Block(_, shapes) => commonest(&shapes[0]),
            Room::Pointee(shape) => commonest(shape),
            Room::Image(_) => Element::U32,
        };
        (self.rooms.len() < MOST_BUFFERS).then(|| {
            self.rooms.push(room);
            self.case.launch.buffers.push(Buffer::new(name, element, Vec::new()))
        })
    }

    /// Binds something to `variable`.
    fn provide(&mut self, id: PipelineId, variable: &Variable) -> Result<(), Discard> {
        let too_many = || {
            Reason::OverLimit
                .because(format!("the module is over the limit of {MOST_BUFFERS} descriptors"))
        };
        let pipeline = &mut self.case.launch.pipelines[id];
        let (slot, count, resource) = match &variable.kind {
            Kind::Push(shape) => {
                let length = shape.size(1).min(1 << 16).next_multiple_of(4) as usize;
                pipeline.push_constants.resize(length.max(pipeline.push_constants.len()), 0);
                return Ok(());
            }
            Kind::Bound(slot, Count::Single, resource) => (*slot, 1, resource),
            Kind::Bound(slot, Count::Open, resource) => (*slot, OPEN_COUNT as usize, resource),
            Kind::Bound(slot, Count::Fixed(count), resource) => (
                *slot,
                Some(*count as usize).filter(|&it| it <= MOST_BUFFERS).ok_or_else(too_many)?,
                resource,
            ),
        };
        if matches!(
            resource,
            Resource::Sampler | Resource::Image(ImageType { has_sampler: true, .. })
        ) {
            pipeline.samplers.insert(slot, vec![Sampler::default(); count]);
        }
        let (descriptor, room): (_, &dyn Fn() -> Room) = match resource {
            Resource::Sampler => return Ok(()),
            Resource::Buffer(descriptor, shape) => {
                (*descriptor, &|| Room::Block(*descriptor, vec![shape.clone()]))
            }
            Resource::Image(ty) => (ty.descriptor, &|| Room::Image(*ty)),
        };
        let mut views = pipeline.bindings.remove(&slot).map(|it| it.views).unwrap_or_default();
        for view in &views {
            if let (Room::Block(_, shapes), Resource::Buffer(_, shape)) =
                (&mut self.rooms[view.buffer], resource)
            {
                shapes.push(shape.clone());
            }
        }
        for index in views.len()..count {
            let name = name_of(variable, slot)
                + &if count > 1 { format!("_{index}") } else { String::new() };
            views.push(View::whole(self.add_buffer(&name, room()).ok_or_else(too_many)?));
        }
        self.case.launch.pipelines[id].bindings.insert(slot, Binding { descriptor, views });
        Ok(())
    }

    /// Adds the fields of `variable` to the inputs.
    fn read(
        &mut self,
        id: PipelineId,
        variable: &Variable,
        (module, roles): (&Reflection, &Roles<'_>),
    ) {
        let (holders, shape, is_uniform, first) = match &variable.kind {
            Kind::Push(shape) => (vec![Holder::Push(id)], shape, true, None),
            Kind::Bound(slot, count, Resource::Buffer(descriptor, shape)) => {
                let binding = self.case.launch.pipelines[id].bindings.get(slot);
                let views = binding.into_iter().flat_map(|it| &it.views).copied();
                (
                    views.map(Holder::Buffer).collect(),
                    shape,
                    *descriptor == Descriptor::Uniform,
                    (*count != Count::Single).then_some(None),
                )
            }
            Kind::Bound(..) => return,
        };
        for field in shape.fields(MOST_FIELDS) {
            let usage =
                roles.usage(variable.id, &Vec::from_iter(first.iter().chain(&field.path).copied()));
            let is_few =
                field.repeats.iter().all(|&(_, count)| count.is_some_and(|count| count <= 8));
            let is_parameter = field.repeats.is_empty() || is_uniform && is_few;
            self.add_input(
                Input { holders: holders.clone(), field, usage, is_parameter, link: None },
                module,
                &mut BTreeMap::new(),
            );
        }
    }

    /// If `input` is an address, this adds what it points to. `above` has the buffers on the way to it.
    fn add_input(
        &mut self,
        mut input: Input,
        module: &Reflection,
        above: &mut BTreeMap<TypeId, BufferId>,
    ) {
        let cast = match input.usage {
            Some(Usage { role: Role::Address(to), .. }) if input.field.offset.is_multiple_of(8) => {
                Some(to)
            }
            _ => None,
        };
        let pointee =
            input.field.pointee.or(cast).filter(|_| !self.is_given && above.len() < DEEPEST);
        if let Some((ty, shape)) = pointee.and_then(|ty| Some((ty, module.shape(ty)?))) {
            let step = step(shape);
            if let Some(&buffer) = above.get(&ty) {
                input.link = Some(Link { buffer, step, is_chain: true });
            } else if let Some(buffer) = self.add_buffer(
                if input.field.name.is_empty() { "addressed" } else { &input.field.name },
                Room::Pointee(shape.clone()),
            ) {
                input.link = Some(Link { buffer, step, is_chain: false });
                above.insert(ty, buffer);
                for mut field in shape.fields(MOST_FIELDS / 4) {
                    // Its uses are not followed. A count beside an array is the common case.
                    let is_parameter = field.repeats.is_empty() && step == 0;
                    let usage = Usage {
                        role: if is_parameter { Role::Bound } else { Role::Index },
                        keys: Default::default(),
                    };
                    field.repeats.splice(..0, (step > 0).then_some((step, None)));
                    let holders = vec![Holder::Buffer(View::whole(buffer))];
                    self.add_input(
                        Input { holders, field, usage: Some(usage), is_parameter, link: None },
                        module,
                        above,
                    );
                }
                above.remove(&ty);
            }
        }
        self.inputs.push(input);
    }
}

fn name_of(variable: &Variable, Slot { set, binding }: Slot) -> String {
    if variable.name.is_empty() {
        format!("set{set}_binding{binding}")
    } else {
        variable.name.clone()
    }
}

/// The type in which a block is best shown: that of all its numbers, or else words.
fn commonest(shape: &Shape) -> Element {
    match &shape.fields(MOST_FIELDS)[..] {
        [first, rest @ ..] if rest.iter().all(|it| it.element == first.element) => first.element,
        _ => Element::U32,
    }
}

fn subgroups(case: &SpirvCase, device: &DeviceProfile) -> SubgroupControl {
    let mut control = SubgroupControl::default();
    if case.needs().contains(&Requirement::Feature(Feature::SubgroupBasic)) {
        control.full = device.has(Feature::ComputeFullSubgroups);
        control.size = device
            .has(Feature::SubgroupSizeControl)
            .then_some(SubgroupSize::Exactly(device.subgroup_size));
    }
    control
}
