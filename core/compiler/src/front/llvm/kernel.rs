//! Finds the kernel, the functions that it reaches, and what each of its arguments stands for.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::Options;
use super::ast::{Definition, Function, Meta, Opcode, Program};
use super::error::{Error, Result};
use super::types::{Atom, Shape};

/// LLVM's address space for workgroup memory, in SPIR and AIR alike.
pub(super) const WORKGROUP_SPACE: u32 = 3;

/// The most bytes of arguments that are passed by value.
const MAX_PUSH_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role<'t> {
    /// A pointer to the buffer with this binding.
    Buffer(u32),
    /// A pointer to workgroup memory whose size the host picks.
    Workgroup,
    /// A value at this offset in the push constants.
    Push(u32),
    /// An AIR role that the launch gives a value to, without its `air.`, and the line that names it.
    Position(&'t str, u32),
}

#[derive(Debug)]
pub(super) struct Kernel<'t> {
    pub(super) definition: Definition,
    /// All that it reaches, itself included, each after those that it calls.
    pub(super) functions: Vec<Definition>,
    pub(super) roles: Vec<Role<'t>>,
    pub(super) push_bytes: u32,
    pub(super) workgroup_size: [u32; 3],
}

/// A kernel, with its `!air.kernel` node if it has one.
type Candidate<'p, 't> = (Definition, Option<&'p Meta<'t>>);

impl<'t> Kernel<'t> {
    pub(super) fn find(program: &Program<'t>, options: &Options) -> Result<Self> {
        if let Some(variable) = program.variables.get("llvm.global_ctors") {
            return Err(Error::unsupported("a static constructor, such as a function constant's,")
                .at(variable.line));
        }
        let (definition, node) = choose(program, options)?;
        let function = &program.functions[definition];
        let workgroup_size = match (options.workgroup_size, function.workgroup_size) {
            (Some(size), _) => Ok(size),
            (None, Some(node)) => required_size(program, node),
            (None, None) => Ok([64, 1, 1]),
        };
        let workgroup_size = workgroup_size.map_err(|error| error.at(function.line))?;
        let functions = call_order(program, definition)?;
        let mut kernel =
            Self { definition, functions, roles: Vec::new(), push_bytes: 0, workgroup_size };
        kernel.assign_roles(program, function, node).map_err(|error| error.at(function.line))?;
        Ok(kernel)
    }

    fn assign_roles(
        &mut self,
        program: &Program<'t>,
        function: &Function<'t>,
        node: Option<&Meta<'t>>,
    ) -> Result<()> {
        let mut described = vec![None; function.params.len()];
        if let Some((_, arguments)) =
            node.map(|node| program.items(node)).transpose()?.and_then(|items| items.get(2))
        {
            for (_, argument) in program.items(arguments)? {
                let (index, role) = air_role(program, argument, function.line)?;
                *described
                    .get_mut(index)
                    .ok_or_else(|| Error::invalid(format!("there is no argument {index}")))? = role;
            }
        }
        let mut bindings = BTreeSet::new();
        for (param, described) in function.params.iter().zip(described) {
            let role = match (described, program.types.shape(param.ty), param.byval) {
                (Some(role @ Role::Position(..)), ..) => role,
                (_, &Shape::Atom(Atom::Pointer { space, .. }), None)
                    if space == WORKGROUP_SPACE =>
                {
                    Role::Workgroup
                }
                (_, Shape::Atom(Atom::Pointer { .. }), None) => {
                    described.unwrap_or(Role::Buffer(bindings.len() as u32))
                }
                (Some(_), ..) => {
                    return Err(Error::invalid("an `air.buffer` argument must be a pointer"));
                }
                (None, _, byval) => {
                    let ty = byval.unwrap_or(param.ty);
                    let offset = self.push_bytes.next_multiple_of(program.types.align(ty));
                    let end = program.types.size(ty)?.saturating_add(offset.into());
                    if end > MAX_PUSH_BYTES {
                        return Err(Error::limit(format!(
                            "arguments by value may take only {MAX_PUSH_BYTES} bytes"
                        )));
                    }
                    self.push_bytes = end as u32;
                    Role::Push(offset)
                }
            };
            if let Role::Buffer(binding) = role
                && !bindings.insert(binding)
            {
                return Err(Error::invalid(format!("two buffers have the binding {binding}")));
            }
            self.roles.push(role);
        }
        Ok(())
    }
}

fn line_of(program: &Program<'_>, node: &Meta<'_>) -> Option<u32> {
    if let Meta::Ref(name) = node {
        program.metadata.get(name).map(|&(_, line)| line)
    } else {
        None
    }
}

/// The argument that a node describes and its role, unless that is a buffer with no stated binding.
fn air_role<'t>(
    program: &Program<'t>,
    node: &Meta<'t>,
    line: u32,
) -> Result<(usize, Option<Role<'t>>)> {
    let line = line_of(program, node).unwrap_or(line);
    let invalid =
        || Error::invalid("an argument is described by its index and then its role").at(line);
    let items = program.items(node)?;
    let &[(_, Meta::Int(index)), (_, Meta::Text(role)), ..] = items else { return Err(invalid()) };
    let binding = items.windows(2).find_map(|pair| match (&pair[0].1, &pair[1].1) {
        (Meta::Text("air.location_index"), &Meta::Int(binding)) => Some(u32::try_from(binding)),
        _ => None,
    });
    let role = match role.strip_prefix("air.").unwrap_or(role) {
        "buffer" => binding
            .transpose()
            .map_err(|_| Error::invalid("a binding is out of range").at(line))?
            .map(Role::Buffer),
        role => Some(Role::Position(role, line)),
    };
    Ok((usize::try_from(index).map_err(|_| invalid())?, role))
}

fn required_size<'t>(program: &Program<'t>, node: &'t str) -> Result<[u32; 3]> {
    let side = |(_, item): &(&str, Meta<'_>)| {
        if let &Meta::Int(side) = item { u32::try_from(side).ok() } else { None }
    };
    let sides: Option<Vec<u32>> = program.items(&Meta::Ref(node))?.iter().map(side).collect();
    sides
        .and_then(|sides| sides.try_into().ok())
        .ok_or_else(|| Error::invalid("`reqd_work_group_size` needs three counts"))
}

fn callees<'p>(
    program: &'p Program<'_>,
    caller: Definition,
) -> impl Iterator<Item = (Definition, u32)> + 'p {
    let calls =
        program.functions[caller].instructions().filter_map(|instruction| {
            match instruction.operation.opcode {
                Opcode::Call(name) => Some((*program.definitions.get(name)?, instruction.line)),
                _ => None,
            }
        });
    calls.collect::<Vec<_>>().into_iter()
}

fn choose<'p, 't>(program: &'p Program<'t>, options: &Options) -> Result<Candidate<'p, 't>> {
    let spir = program.functions.iter().filter(|(_, function)| function.is_spir_kernel);
    let mut kernels: Vec<Candidate<'p, 't>> =
        spir.map(|(definition, _)| (definition, None)).collect();
    if let Some((list, line)) = program.metadata.get("air.kernel") {
        kernels.clear();
        for (_, node) in program.items(list).map_err(|error| error.at(*line))? {
            let definition = match program.items(node).map_err(|error| error.at(*line))? {
                [(_, Meta::Global(name)), ..] => program.definitions.get(name),
                _ => None,
            };
            let missing = || {
                Error::invalid("the kernel is not defined")
                    .at(line_of(program, node).unwrap_or(*line))
            };
            kernels.push((*definition.ok_or_else(missing)?, Some(node)));
        }
    }
    let name = |&(definition, _): &Candidate<'_, '_>| program.functions[definition].name;
    let names =
        kernels.iter().map(|kernel| format!("`{}`", name(kernel))).collect::<Vec<_>>().join(", ");
    if kernels.is_empty() {
        let stage = ["air.vertex", "air.fragment"]
            .into_iter()
            .find_map(|stage| program.metadata.get_key_value(stage));
        return Err(match stage {
            Some((stage, &(_, line))) => {
                Error::unsupported(format_args!("the stage `{stage}`")).at(line)
            }
            None => Error::invalid("no function is a `spir_kernel` or listed in `!air.kernel`"),
        });
    }
    if let Some(wanted) = &options.kernel {
        let missing = || Error::invalid(format!("there is no kernel `{wanted}`, only {names}"));
        return kernels.into_iter().find(|kernel| name(kernel) == wanted).ok_or_else(missing);
    }
    if kernels.len() > 1 {
        let mut called = SecondaryMap::<Definition, bool>::new();
        let calls = program.functions.keys().flat_map(|caller| callees(program, caller));
        calls.for_each(|(callee, _)| called[callee] = true);
        kernels.retain(|&(definition, _)| !called[definition]);
    }
    if let [only] = kernels[..] {
        Ok(only)
    } else {
        Err(Error::invalid(format!("name one of the kernels {names}")))
    }
}

fn call_order(program: &Program<'_>, kernel: Definition) -> Result<Vec<Definition>> {
    let mut is_done = SecondaryMap::<Definition, Option<bool>>::new();
    let (mut order, mut stack) = (Vec::new(), vec![(kernel, callees(program, kernel))]);
    is_done[kernel] = Some(false);
    while let Some((caller, rest)) = stack.last_mut() {
        match rest.next().map(|(callee, line)| (callee, line, is_done[callee])) {
            Some((_, _, Some(true))) => {}
            Some((callee, line, Some(false))) => {
                let name = program.functions[callee].name;
                return Err(Error::unsupported(format_args!("the recursion of `@{name}`")).at(line));
            }
            Some((callee, _, None)) => {
                is_done[callee] = Some(false);
                stack.push((callee, callees(program, callee)));
            }
            None => {
                is_done[*caller] = Some(true);
                order.push(*caller);
                stack.pop();
            }
        }
    }
    Ok(order)
}
