//! Parsing expressions. Instructions are appended in the order in which their text ends.

use cranelift_entity::EntityRef;

use super::body::BodyParser;
use super::tokens::{Parsed, Tokens};
use super::{Meaning, error_at, look_up};
use crate::builder::Operand;
use crate::extension::ForeignId;
use crate::func::{Value, Values};
use crate::module::Global;
use crate::op::{AtomicOp, Op, Prim, Root, Scan, Semantics, Tag};
use crate::text::MAX_EXPRESSION_DEPTH;
use crate::text::lexer::Token;
use crate::types::Type;

pub(super) struct Place {
    pub root: Root,
    pub path: Values,
    /// `None` if the path does not fit, which the verifier explains.
    pub ty: Option<Type>,
}

impl Tokens<'_> {
    /// `scope` or `scope, order, memory`.
    fn semantics(&mut self) -> Parsed<Semantics> {
        let scope = self.parse("a scope")?;
        if !self.eat(",")? {
            return Ok(Semantics::relaxed(scope));
        }
        let order = self.parse("an order")?;
        self.expect(",")?;
        Ok(Semantics { scope, order, memory: self.parse("`shared`, `buffers` or `all`")? })
    }

    /// `<first, semantics>`.
    pub(super) fn with_semantics<T: std::str::FromStr>(
        &mut self,
        what: &str,
    ) -> Parsed<(T, Semantics)> {
        self.angled(|tokens| {
            let first = tokens.parse(what)?;
            tokens.expect(",")?;
            Ok((first, tokens.semantics()?))
        })
    }
}

impl<'a> BodyParser<'a, '_> {
    fn find(&self, name: &str) -> Option<Meaning> {
        self.locals.get(name).or(self.shared.data.get(name)).copied()
    }

    pub(super) fn meaning(&self, name: Token<'a>) -> Parsed<Meaning> {
        self.find(name.text)
            .ok_or_else(|| error_at(name, format!("`{}` is not defined here", name.content())))
    }

    pub(super) fn at_operation(&self) -> bool {
        self.tokens.at("call") || matches!(self.tokens.second().text, "(" | "<" | ".")
    }

    pub(super) fn at_place(&self) -> bool {
        match self.at_operation() {
            true => self.tokens.at("at"),
            false => matches!(
                self.find(self.tokens.peek().text),
                Some(Meaning::Var(_) | Meaning::Global(_))
            ),
        }
    }

    /// `name[index][index]..`, or `at<type>(pointer)`.
    pub(super) fn place(&mut self) -> Parsed<Place> {
        if self.at_operation() && self.tokens.eat("at")? {
            let ty = Some(self.type_argument()?);
            return Ok(Place { root: Root::Pointer, path: self.arguments(&[])?, ty });
        }
        let name = self.tokens.name()?;
        let root = match self.meaning(name)? {
            Meaning::Var(var) => Root::Var(var),
            Meaning::Global(global) => Root::Global(global),
            _ => {
                return Err(error_at(
                    name,
                    format!("`{}` is no variable or global", name.content()),
                ));
            }
        };
        let mut path = Values::new();
        while self.tokens.eat("[")? {
            path.push(self.value(None)?);
            self.tokens.expect("]")?;
        }
        Ok(Place { root, ty: self.builder.place_type(root, &path), path })
    }

    pub(super) fn type_argument(&mut self) -> Parsed<Type> {
        self.tokens.angled(|tokens| tokens.ty(self.builder.pool()))
    }

    /// An expression; a bare literal takes the type `wanted`.
    pub(super) fn value(&mut self, wanted: Option<Type>) -> Parsed<Value> {
        let operand = self.operand()?;
        self.settle(operand, wanted)
    }

    fn settle(&mut self, operand: Operand, wanted: Option<Type>) -> Parsed<Value> {
        if let Operand::Value(value) = operand {
            return Ok(value);
        }
        let constant = self.tokens.fit(self.builder.pool(), operand, wanted)?;
        Ok(self.builder.constant(constant))
    }

    fn operand(&mut self) -> Parsed<Operand> {
        if self.tokens.at_literal() {
            return match self.tokens.literal()? {
                (literal, None) => Ok(literal),
                (literal, suffix) => {
                    self.settle(literal, suffix.map(Type::scalar)).map(Operand::Value)
                }
            };
        }
        if self.depth == MAX_EXPRESSION_DEPTH {
            let message = format!(
                "expressions may nest only {MAX_EXPRESSION_DEPTH} deep; name a part with `let`"
            );
            return Err(self.tokens.error(message));
        }
        self.depth += 1;
        let mut value = self.primary()?;
        self.depth -= 1;
        while self.tokens.eat("[")? {
            let index = self.tokens.number()?;
            self.tokens.expect("]")?;
            value = self.builder.extract(value, index);
        }
        Ok(Operand::Value(value))
    }

    fn primary(&mut self) -> Parsed<Value> {
        if self.tokens.at_constant() {
            let constant = self.tokens.constant(self.builder.pool(), None)?;
            return Ok(self.builder.constant(constant));
        }
        if self.at_place() {
            let place = self.place()?;
            return Ok(self.builder.value(
                Op::Load(place.root),
                &place.path,
                place.ty.unwrap_or(Type::I32),
            ));
        }
        if self.at_operation() {
            return self.operation()?.ok_or_else(|| self.tokens.error("this op gives no value"));
        }
        let name = self.tokens.name().map_err(|_| self.tokens.expected("a value"))?;
        match self.meaning(name)? {
            Meaning::Value(value) => Ok(value),
            Meaning::Spec(spec) => Ok(self.builder.spec(spec)),
            Meaning::Var(_) | Meaning::Global(_) => unreachable!("places are handled above"),
        }
    }

    fn operands(&mut self) -> Parsed<Vec<Operand>> {
        self.tokens.expect("(")?;
        let mut operands = Vec::new();
        while self.tokens.more(operands.is_empty(), ")")? {
            operands.push(self.operand()?);
        }
        Ok(operands)
    }

    /// `(values..)`; bare literals take the types at their places in `wanted`.
    pub(super) fn arguments(&mut self, wanted: &[Type]) -> Parsed<Values> {
        let operands = self.operands()?.into_iter().enumerate();
        operands.map(|(index, operand)| self.settle(operand, wanted.get(index).copied())).collect()
    }

    fn exactly<const N: usize>(&mut self) -> Parsed<[Value; N]> {
        let found = self.arguments(&[])?;
        found[..]
            .try_into()
            .map_err(|_| self.tokens.error(format!("expected {N} operands, found {}", found.len())))
    }

    fn prim(&mut self, prim: Prim) -> Parsed<Value> {
        let signature = prim.signature();
        let stated = if signature.is_conversion() { Some(self.type_argument()?) } else { None };
        let operands = self.operands()?;
        let t = signature.subject_type(operands.iter().map(|operand| match *operand {
            Operand::Value(value) => Some(self.builder.ty(value)),
            _ => None,
        }));
        let args = operands
            .iter()
            .enumerate()
            .map(|(index, &operand)| self.settle(operand, signature.literal_type(index, t)));
        let args: Values = args.collect::<Parsed<_>>()?;
        Ok(match stated {
            Some(ty) => self.builder.value(Op::Prim(prim), &args, ty),
            None => self.builder.prim(prim, &args),
        })
    }

    /// `name<parameters>(operands)`, and its result if it has one.
    pub(super) fn operation(&mut self) -> Parsed<Option<Value>> {
        let name = self.tokens.name()?;
        if let Some(prim) = Prim::from_name(name.text) {
            return self.prim(prim).map(Some);
        }
        if let Ok(builtin) = name.text.parse() {
            return self.exactly::<0>().map(|[]| Some(self.builder.builtin(builtin)));
        }
        match name.text {
            "construct" | "extract" | "insert" | "shuffle" => self.composite(name.text).map(Some),
            "reduce" => self.group(|_| Ok(Scan::Reduce)),
            "inclusive" => self.group(|_| Ok(Scan::Inclusive)),
            "exclusive" => self.group(|_| Ok(Scan::Exclusive)),
            "clustered" => self.group(|tokens| {
                tokens.expect(",").and_then(|()| tokens.number()).map(Scan::Clustered)
            }),
            "len" | "address" | "offset" => self.addressing(name.text).map(Some),
            "atomic" => self.atomic(),
            "barrier" | "fence" | "async_wait" => self.synchronise(name.text).map(|()| None),
            "async_copy" => self.async_copy().map(|()| None),
            "call" => {
                let callee = look_up(&self.shared.funcs, self.tokens.name()?, "function")?;
                let args = self.arguments(&self.builder.module().funcs[callee].params.clone())?;
                Ok(self.builder.call(callee, &args))
            }
            "ext" => self.extension().map(Some),
            "foreign" => self.foreign(),
            _ if Op::OWN_NAMES.contains(&name.text) && name.text.starts_with("image_") => {
                self.image(name.text)
            }
            _ if Op::OWN_NAMES.contains(&name.text) && name.text.starts_with("matrix_") => {
                self.matrix(name.text)
            }
            _ => Err(error_at(
                name,
                format!("there is no op `{}`; a function is called with `call`", name.content()),
            )),
        }
    }

    fn composite(&mut self, name: &str) -> Parsed<Value> {
        if name == "construct" {
            let ty = self.type_argument()?;
            let operands = self.operands()?.into_iter().enumerate();
            let parts = operands.map(|(index, operand)| {
                let wanted = self.builder.pool().types.part(ty, Some(index as u64));
                self.settle(operand, wanted)
            });
            let parts: Values = parts.collect::<Parsed<_>>()?;
            return Ok(self.builder.construct(ty, &parts));
        }
        if name == "shuffle" {
            let lanes = self.tokens.angled(|tokens| tokens.several(Tokens::number))?;
            return self.exactly().map(|[a, b]| self.builder.shuffle(a, b, &lanes));
        }
        let index = self.tokens.angled(Tokens::number)?;
        if name == "extract" {
            return self.exactly().map(|[whole]| self.builder.extract(whole, index));
        }
        let [whole, part] = self.operands()?[..] else {
            return Err(self.tokens.error("expected 2 operands"));
        };
        let whole = self.settle(whole, None)?;
        let wanted =
            self.builder.module().pool.types.part(self.builder.ty(whole), Some(index.into()));
        let part = self.settle(part, wanted)?;
        Ok(self.builder.insert(whole, index, part))
    }

    fn group(
        &mut self,
        scan: impl FnOnce(&mut Tokens<'a>) -> Parsed<Scan>,
    ) -> Parsed<Option<Value>> {
        let (combine, scan) = self
            .tokens
            .angled(|tokens| Ok((tokens.parse("an op such as `add`")?, scan(tokens)?)))?;
        self.exactly().map(|[value]| Some(self.builder.group(combine, scan, value)))
    }

    fn addressing(&mut self, name: &str) -> Parsed<Value> {
        if name == "offset" {
            let stride = self.tokens.angled(Tokens::number)?;
            return self
                .exactly()
                .map(|[pointer, index]| self.builder.offset(pointer, index, stride));
        }
        self.tokens.expect("(")?;
        let place = self.place()?;
        self.tokens.expect(")")?;
        match (name, place.root) {
            ("address", root) => Ok(self.builder.address(root, &place.path)),
            (_, Root::Global(global)) => Ok(self.builder.len(global, &place.path)),
            _ => Err(self.tokens.error("`len` takes a run-time array of a buffer")),
        }
    }

    fn atomic(&mut self) -> Parsed<Option<Value>> {
        let (op, semantics) = self.tokens.with_semantics("an atomic op")?;
        self.tokens.expect("(")?;
        let place = self.place()?;
        let mut args = Values::new();
        while self.tokens.more(false, ")")? {
            args.push(self.value(place.ty)?);
        }
        if args.len() != AtomicOp::operands(op) {
            return Err(self
                .tokens
                .error(format!("an atomic {op} takes {} values after its place", op.operands())));
        }
        args.extend(place.path);
        let result = (op != AtomicOp::Store).then(|| place.ty.unwrap_or(Type::I32));
        Ok(self.push(Op::Atomic(op, place.root, semantics), &args, result))
    }

    fn push(&mut self, op: Op, args: &[Value], result: Option<Type>) -> Option<Value> {
        let inst = self.builder.push(op, args, result.as_slice(), &[]);
        self.builder.func()[inst].results.first().copied()
    }

    fn synchronise(&mut self, name: &str) -> Parsed {
        let op = match name {
            "barrier" => self
                .tokens
                .with_semantics("a scope")
                .map(|(scope, semantics)| Op::Barrier(scope, semantics))?,
            "fence" => Op::Fence(self.tokens.angled(Tokens::semantics)?),
            _ => Op::AsyncWait(Tag(self.tokens.angled(Tokens::number)?)),
        };
        let [] = self.exactly()?;
        self.push(op, &[], None);
        Ok(())
    }

    /// `array[index],`
    fn copy_end(&mut self) -> Parsed<(Global, Value)> {
        let place = self.place()?;
        self.tokens.expect(",")?;
        match (place.root, &place.path[..]) {
            (Root::Global(global), &[index]) => Ok((global, index)),
            _ => Err(self.tokens.error("each end of a copy is an element of a global array")),
        }
    }

    fn async_copy(&mut self) -> Parsed {
        let tag = Tag(self.tokens.angled(Tokens::number)?);
        self.tokens.expect("(")?;
        let (to, from, count) = (self.copy_end()?, self.copy_end()?, self.value(None)?);
        self.builder.async_copy(tag, to, from, count);
        self.tokens.expect(")")
    }

    fn extension(&mut self) -> Parsed<Value> {
        self.tokens.expect(".")?;
        let name = self.tokens.name()?.content();
        let found =
            self.builder.module().extensions.iter().find(|(_, extension)| extension.name() == name);
        let found = found.map(|(id, extension)| (id, extension.params()));
        let (id, params) = found.ok_or_else(|| {
            self.tokens.error(format!("the extension op `{name}` is not registered"))
        })?;
        let args = self.arguments(&params)?;
        Ok(self.builder.extension(id, &args))
    }

    fn foreign(&mut self) -> Parsed<Option<Value>> {
        let pool = self.builder.pool();
        let (index, result): (u16, _) = self.tokens.angled(|tokens| {
            Ok((tokens.number()?, if tokens.eat(",")? { Some(tokens.ty(pool)?) } else { None }))
        })?;
        let args = self.arguments(&[])?;
        Ok(self.push(Op::Foreign(ForeignId::new(index.into())), &args, result))
    }
}
