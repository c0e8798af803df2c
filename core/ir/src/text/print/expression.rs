//! Printing one instruction with those that are nested in it.

use cranelift_entity::EntityRef;

use super::body::BodyPrinter;
use super::names::spell;
use super::{join, literal, optional, resources, show_const};
use crate::func::{Def, Inst, Value};
use crate::op::{Op, Order, Prim, Root, Scan, Semantics};
use crate::types::Type;

pub(super) fn semantics(Semantics { scope, order, memory }: Semantics) -> String {
    if order == Order::Relaxed { scope.to_string() } else { format!("{scope}, {order}, {memory}") }
}

impl BodyPrinter<'_> {
    /// `value` in a place where a bare literal would take the type `implied`.
    pub(super) fn operand(&self, value: Value, implied: Option<Type>) -> String {
        let (pool, ty) = (&self.module.pool, self.func.ty(value));
        match self.func[value].def {
            Def::Const(constant) => {
                let uniform =
                    ty.component().zip(pool.splat_bits(constant)).filter(|_| implied == Some(ty));
                uniform
                    .and_then(|(scalar, bits)| literal(scalar, bits))
                    .unwrap_or_else(|| show_const(pool, constant))
            }
            Def::Result(inst) if self.hosts[inst].is_some() => self.expression(inst),
            _ if self.values[value].is_empty() => format!("<undefined {value}>"),
            _ => self.values[value].clone(),
        }
    }

    pub(super) fn operands(&self, values: &[Value]) -> String {
        join(values.iter().map(|&value| self.operand(value, None)))
    }

    /// The place that `inst` names; `accessed` is the type that goes through a pointer.
    fn place(&self, root: Root, path: &[Value], accessed: Type) -> String {
        let name = match root {
            Root::Var(var) => &self.vars[var],
            Root::Global(global) => &self.names.globals[global],
            Root::Pointer => {
                return format!(
                    "at<{}>({})",
                    self.module.pool.types.show(accessed),
                    self.operands(path)
                );
            }
        };
        path.iter()
            .fold(name.clone(), |text, &step| format!("{text}[{}]", self.operand(step, None)))
    }

    fn prim_operands(&self, prim: Prim, args: &[Value]) -> String {
        let known =
            args.iter().map(|&arg| self.func.as_const(arg).is_none().then(|| self.func.ty(arg)));
        let (signature, t) = (prim.signature(), prim.signature().subject_type(known));
        join(
            args.iter()
                .enumerate()
                .map(|(index, &arg)| self.operand(arg, signature.literal_type(index, t))),
        )
    }

    /// Whether `value[index]` would be read as something other than an extraction from `value`.
    fn takes_no_index(&self, value: Value) -> bool {
        match self.func[value].def {
            Def::Result(inst) => {
                self.hosts[inst].is_some() && matches!(self.func[inst].op, Op::Load(_))
            }
            Def::Const(_) => true,
            Def::Param(_) => false,
        }
    }

    /// Any instruction that has no blocks, without the names of its results.
    pub(super) fn expression(&self, inst: Inst) -> String {
        let data = &self.func[inst];
        let (name, args) = (data.op.name(), &data.args[..]);
        let result = data.results.first().map(|&result| self.func.ty(result));
        let main = result.or(args.first().map(|&arg| self.func.ty(arg))).unwrap_or(Type::I32);
        let shown = self.module.pool.types.show(main);
        let place =
            || data.place().map(|(root, path)| self.place(root, path, main)).unwrap_or_default();
        let given = || args[..data.op.place().map_or(0, |(_, skip)| skip).min(args.len())].iter();
        let with_place =
            || join(std::iter::once(place()).chain(given().map(|&arg| self.operand(arg, None))));
        let applied = |head: String| format!("{head}({})", self.operands(args));
        match data.op {
            Op::Prim(prim) if prim.signature().is_conversion() => {
                applied(format!("{name}<{shown}>"))
            }
            Op::Prim(prim) => format!("{name}({})", self.prim_operands(prim, args)),
            Op::Spec(spec) => self.names.specs[spec].clone(),
            Op::Construct => applied(format!("{name}<{shown}>")),
            Op::Extract(index) if matches!(*args, [whole] if !self.takes_no_index(whole)) => {
                format!("{}[{index}]", self.operands(args))
            }
            Op::Extract(number) | Op::Insert(number) | Op::Offset(number) => {
                applied(format!("{name}<{number}>"))
            }
            Op::Shuffle(picks) => {
                applied(format!("{name}<{}>", join(picks.iter().take(main.lanes().into()))))
            }
            Op::Group(combine, Scan::Clustered(size)) => {
                applied(format!("{name}<{combine}, {size}>"))
            }
            Op::Group(combine, _) => applied(format!("{name}<{combine}>")),
            Op::Load(_) => place(),
            Op::Store(_) => {
                format!("{} = {}", place(), join(given().map(|&arg| self.operand(arg, None))))
            }
            Op::Atomic(op, _, order) => {
                format!("{name}<{op}, {}>({})", semantics(order), with_place())
            }
            Op::Image(op, image, offset) => {
                let operands = args.iter().map(|&arg| self.operand(arg, None));
                let all = join(std::iter::once(self.names.globals[image].clone()).chain(operands));
                format!("{}({all})", resources::image_head(op, offset))
            }
            Op::Matrix(op) => applied(resources::matrix_head(op, shown.to_string())),
            Op::MatrixLoad(_, major) => format!("{name}<{major}, {shown}>({})", with_place()),
            Op::MatrixStore(_, major) => format!("{name}<{major}>({})", with_place()),
            Op::Length(_) | Op::Address(_) => format!("{name}({})", place()),
            Op::Trap(tag, _) => format!("{name}<{}>({})", tag.0, with_place()),
            Op::Barrier(scope, order) => applied(format!("{name}<{scope}, {}>", semantics(order))),
            Op::Fence(order) => applied(format!("{name}<{}>", semantics(order))),
            Op::AsyncCopy { tag, to, from } if args.len() == 3 => {
                let end = |global, index| self.place(Root::Global(global), &[index], main);
                format!(
                    "{name}<{}>({}, {}, {})",
                    tag.0,
                    end(to, args[0]),
                    end(from, args[1]),
                    self.operands(&args[2..])
                )
            }
            Op::AsyncWait(tag) => applied(format!("{name}<{}>", tag.0)),
            Op::Call(callee) => applied(format!("{name} {}", self.names.funcs[callee])),
            Op::Extension(id) => {
                applied(format!("{name}.{}", spell(self.module.extensions[id].name())))
            }
            Op::Foreign(id) if result.is_some() => {
                applied(format!("{name}<{}, {shown}>", id.index()))
            }
            Op::Foreign(id) => applied(format!("{name}<{}>", id.index())),
            op if op.is_terminator() => {
                name.to_owned() + &optional(!args.is_empty(), &self.operands(args))
            }
            _ => applied(name.into()),
        }
    }
}
