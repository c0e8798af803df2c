//! What an entry point needs from its pipeline. A driver that is not given it may do anything.

use std::collections::{BTreeMap, BTreeSet};

use rspirv::binary::{Consumer, ParseAction, ParseState, parse_words};
use rspirv::dr::{Instruction, Loader, Module, ModuleHeader, Operand};
use spirv::{Decoration, ExecutionModel, Op, StorageClass};
use warpcheck_ir::launch::{
    Binding, Buffer, Descriptor, Element, Groups, Launch, Pipeline, Slot, Step, View,
};
use warpcheck_ir::spirv::Spirv;

use crate::error::{Error, Result};

/// The most that every device allows in a uniform buffer.
const DEFAULT_UNIFORM_BYTES: usize = 16 << 10;
const DEFAULT_STORAGE_BYTES: usize = 64 << 10;
const DEFAULT_PUSH_BYTES: usize = 128;
const MAX_DEFAULT_BUFFERS: usize = 1024;

/// The kind and number of descriptors at each slot that an entry point uses.
type Uses = BTreeMap<Slot, (Descriptor, usize)>;

/// `rspirv`'s loader, less the instructions that it has no section for. None of them uses a binding.
struct Lenient(Loader);

impl Consumer for Lenient {
    fn initialize(&mut self) -> ParseAction {
        self.0.initialize()
    }

    fn finalize(&mut self) -> ParseAction {
        self.0.finalize()
    }

    fn consume_header(&mut self, header: ModuleHeader) -> ParseAction {
        self.0.consume_header(header)
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        let op = instruction.class.opcode;
        match (self.0.consume_instruction(instruction), op) {
            (_, Op::ExecutionModeId | Op::ExtInst | Op::ExtInstWithForwardRefsKHR) => {
                ParseAction::Continue
            }
            (action, _) => action,
        }
    }
}

/// The declarations and functions of `module`.
pub(crate) fn load(module: &Spirv) -> std::result::Result<Module, ParseState> {
    let mut loader = Lenient(Loader::new());
    parse_words(module.words(), &mut loader)?;
    Ok(loader.0.module())
}

fn compute_entries(module: &Module) -> impl Iterator<Item = (&str, u32)> {
    module.entry_points.iter().filter_map(|entry| match &entry.operands[..] {
        [
            Operand::ExecutionModel(ExecutionModel::GLCompute),
            Operand::IdRef(id),
            Operand::LiteralString(name),
            ..,
        ] => Some((name.as_str(), *id)),
        _ => None,
    })
}

/// The ids that the function `entry` and those that it calls refer to.
fn reached(module: &Module, entry: u32) -> BTreeSet<u32> {
    let functions: BTreeMap<_, _> = module.functions.iter().map(|it| (it.def_id(), it)).collect();
    let (mut reached, mut work) = (BTreeSet::new(), vec![entry]);
    while let Some(id) = work.pop() {
        let code = functions.get(&Some(id)).into_iter().flat_map(|it| it.all_inst_iter());
        let ids =
            code.flat_map(|instruction| &instruction.operands).filter_map(Operand::id_ref_any);
        work.extend(ids.filter(|&id| reached.insert(id)));
    }
    reached
}

fn uses(module: &Module, entry: u32) -> Result<Uses> {
    let declared: BTreeMap<_, _> =
        module.types_global_values.iter().map(|it| (it.result_id, it)).collect();
    let operand = |of: &Instruction, at: usize| {
        declared.get(&Some(of.operands.get(at)?.id_ref_any()?)).copied()
    };
    let mut decorations = BTreeMap::new();
    for annotation in &module.annotations {
        if let [Operand::IdRef(id), Operand::Decoration(kind), rest @ ..] = &annotation.operands[..]
        {
            decorations.insert((Some(*id), *kind as u32), literal(rest));
        }
    }
    let decoration =
        |of: &Instruction, kind: Decoration| decorations.get(&(of.result_id, kind as u32)).copied();

    let mut uses = Uses::new();
    for variable in reached(module, entry).into_iter().filter_map(|id| declared.get(&Some(id))) {
        let number = |kind| decoration(variable, kind).flatten();
        let (Some(set), Some(binding)) =
            (number(Decoration::DescriptorSet), number(Decoration::Binding))
        else {
            continue;
        };
        let slot = Slot { set, binding };
        let pointee = declared.get(&variable.result_type).and_then(|pointer| operand(pointer, 1));
        let array =
            pointee.filter(|it| matches!(it.class.opcode, Op::TypeArray | Op::TypeRuntimeArray));
        let block = array.map_or(pointee, |array| operand(array, 0));
        let length =
            array.and_then(|it| operand(it, 1)).filter(|it| it.class.opcode == Op::Constant);
        let descriptor = match variable.operands.first() {
            Some(Operand::StorageClass(StorageClass::UniformConstant)) => {
                return Err(Error::unsupported(format!("the image or sampler at {slot}")));
            }
            Some(Operand::StorageClass(StorageClass::Uniform))
                if block.is_none_or(|it| decoration(it, Decoration::BufferBlock).is_none()) =>
            {
                Descriptor::Uniform
            }
            _ => Descriptor::Storage,
        };
        uses.insert(
            slot,
            (descriptor, length.and_then(|it| literal(&it.operands)).unwrap_or(1) as usize),
        );
    }
    Ok(uses)
}

fn literal(operands: &[Operand]) -> Option<u32> {
    if let [Operand::LiteralBit32(number), ..] = operands { Some(*number) } else { None }
}

/// Checks that `pipeline` names an entry point of the valid `module`, and binds all that it uses.
pub(crate) fn check(module: &Spirv, pipeline: &Pipeline) -> Result {
    let Ok(module) = load(module) else { return Ok(()) };
    let (name, entry) = (&pipeline.name, &pipeline.entry);
    let missing = || Error::invalid(format!("the shader has no compute entry point `{entry}`"));
    let (_, id) = compute_entries(&module).find(|it| it.0 == entry).ok_or_else(missing)?;
    for (slot, (descriptor, count)) in uses(&module, id)? {
        let fits = |it: &Binding| it.descriptor == descriptor && it.views.len() >= count;
        if !pipeline.bindings.get(&slot).is_some_and(fits) {
            let kind = if descriptor == Descriptor::Storage { "storage" } else { "uniform" };
            let what = if count == 1 {
                format!("a {kind} buffer")
            } else {
                format!("{count} {kind} buffers")
            };
            let Slot { set, binding } = slot;
            return Err(Error::invalid(format!(
                "the shader needs {what} at set {set}, binding {binding}, which pipeline `{name}` does not bind"
            )));
        }
    }
    Ok(())
}

/// A launch for a valid module that came without one: its first compute entry point runs as one
/// workgroup, with zeros in its push constants and in a buffer at each slot that it uses.
pub fn default_launch(module: &Spirv) -> Result<Launch> {
    let module = load(module).map_err(Error::unsupported)?;
    let first = compute_entries(&module).next();
    let (entry, id) =
        first.ok_or_else(|| Error::unsupported("a module with no compute entry point"))?;
    let (mut launch, mut pipeline) = (Launch::default(), Pipeline::new("main", entry));
    for (slot, (descriptor, count)) in uses(&module, id)? {
        if launch.buffers.len() + count > MAX_DEFAULT_BUFFERS {
            return Err(Error::limit(format!(
                "the module is over the limit of {MAX_DEFAULT_BUFFERS} buffers"
            )));
        }
        let length = if descriptor == Descriptor::Storage {
            DEFAULT_STORAGE_BYTES
        } else {
            DEFAULT_UNIFORM_BYTES
        };
        let buffer = |_| {
            View::whole(launch.buffers.push(Buffer::new(
                slot.to_string(),
                Element::U32,
                vec![0; length],
            )))
        };
        pipeline
            .bindings
            .insert(slot, Binding { descriptor, views: (0..count).map(buffer).collect() });
    }
    let pushed = Operand::StorageClass(StorageClass::PushConstant);
    if module.types_global_values.iter().any(|it| it.operands.first() == Some(&pushed)) {
        pipeline.push_constants = vec![0; DEFAULT_PUSH_BYTES];
    }
    let pipeline = launch.pipelines.push(pipeline);
    launch.steps.push(Step::Dispatch { pipeline, groups: Groups::Direct([1; 3]) });
    Ok(launch)
}
