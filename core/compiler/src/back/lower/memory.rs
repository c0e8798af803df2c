//! Asynchronous copies, and arrays of buffers on devices that cannot index them freely.

use rustc_hash::FxHashSet;
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::{Builder, Func, FuncId, InstData, Module, Op, Root, Space, Value};

use crate::back::EmitError;
use crate::rewrite::expand;

/// The longest array of buffers that becomes a switch.
const MAX_ARMS: u32 = 256;

/// For an access that picks a buffer in a way that the device cannot: which operand does so, and
/// the number of buffers.
pub(super) fn buffer_choice(
    module: &Module,
    func: &Func,
    data: &InstData,
    device: &DeviceProfile,
) -> Option<(usize, u32)> {
    let (Root::Global(global), operand) = data.op.place()? else { return None };
    let global = &module.globals[global];
    let count = global.buffer()?.count?;
    let native = global.space() == Space::Storage
        && device.has(Feature::ShaderStorageBufferArrayDynamicIndexing)
        && device.has(Feature::ShaderStorageBufferArrayNonUniformIndexing);
    (!native && func.as_const(data.args[operand]).is_none()).then_some((operand, count))
}

/// A copy may happen at any time before its wait, so it happens at once.
pub(super) fn lower_copies(module: &mut Module, func: FuncId) {
    expand(
        module,
        func,
        |data| matches!(data.op, Op::AsyncCopy { .. } | Op::AsyncWait(_)),
        |b, _, data| {
            let Op::AsyncCopy { to, from, .. } = data.op else { return None };
            b.times(data.args[2], &[], |b, index, _| {
                let (target, source) = (b.add(data.args[0], index), b.add(data.args[1], index));
                let element = b.load(from, &[source]);
                b.store(to, &[target], element);
                Vec::new()
            });
            None
        },
    );
}

pub(super) fn lower_buffer_arrays(
    module: &mut Module,
    func: FuncId,
    device: &DeviceProfile,
) -> Result<(), EmitError> {
    let code = &module.funcs[func];
    let mut ops = FxHashSet::default();
    for data in code.all_insts().map(|inst| &code[inst]) {
        match buffer_choice(module, code, data, device) {
            Some((_, count)) if count > MAX_ARMS => {
                return Err(EmitError::MissingFeature(
                    Feature::ShaderStorageBufferArrayNonUniformIndexing,
                ));
            }
            Some(_) => _ = ops.insert(data.op),
            None => {}
        }
    }
    expand(
        module,
        func,
        |data| ops.contains(&data.op),
        |b, inst, data| match buffer_choice(b.module(), b.func(), data, device) {
            Some((operand, count)) => switch_on_buffer(b, data, operand, count),
            None => {
                b.append(inst);
                None
            }
        },
    );
    Ok(())
}

fn switch_on_buffer(
    b: &mut Builder<'_>,
    data: &InstData,
    operand: usize,
    count: u32,
) -> Option<Value> {
    let results = b.func().types(&data.results);
    let labels = (0..u64::from(count) - 1).map(|index| vec![index]).collect();
    let yielded = b.switch(data.args[operand], labels, |b, index| {
        let mut args = data.args.clone();
        args[operand] = b.word(index as u32);
        let access = b.push(data.op, &args, &results, &[]);
        b.func_mut()[access].flags = data.flags;
        b.func()[access].results.to_vec()
    });
    yielded.first().copied()
}
