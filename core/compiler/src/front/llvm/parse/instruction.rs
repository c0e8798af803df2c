//! Parses instructions and constant expressions, and works out the types of their results.

use super::super::ast::{Instruction, Label, Opcode, Operand, Operation, Term};
use super::super::error::{Error, Result};
use super::super::lexer::Token;
use super::super::types::{Atom, Shape, Ty};
use super::Parser;

const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

const FAST_MATH: [&str; 9] =
    ["fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc", "samesign"];

impl<'t> Parser<'_, 't> {
    pub(super) fn instruction(&mut self, line: u32) -> Result<Instruction<'t>> {
        let mut align = None;
        let operation = match self.take() {
            Token::Word("tail" | "musttail" | "notail") => {
                self.expect(Token::Word("call"))?;
                self.call(&mut align)?
            }
            Token::Word("call") => self.call(&mut align)?,
            Token::Word(word) => self.operation(word)?,
            found => return self.unexpected("an instruction", found),
        };
        let mut debug = None;
        while self.eat_punct(',') {
            match (self.peek(), self.address_space()?) {
                (_, Some(_)) => {}
                (Token::Meta(kind), _) => {
                    self.take();
                    if let super::Meta::Ref(node) = self.meta()? {
                        debug = debug.or((kind == "dbg").then_some(node));
                    }
                }
                _ => {
                    self.expect(Token::Word("align"))?;
                    align = Some(self.alignment()?);
                }
            }
        }
        Ok(Instruction { operation, result: None, align, line, debug })
    }

    /// A constant expression, after its first word.
    pub(super) fn expression(&mut self, word: &'t str) -> Result<Operation<'t>> {
        let mut predicate = "";
        while let Token::Word(flag) = self.peek() {
            self.take();
            predicate = flag;
        }
        self.punct('(')?;
        let operation = match (word, word.parse()) {
            (_, Ok(binary)) => self.with_operands(Opcode::Binary(binary), 2)?,
            ("icmp", _) => self.with_operands(Opcode::ICmp(predicate), 2)?,
            ("fcmp", _) => self.with_operands(Opcode::FCmp(predicate), 2)?,
            _ => self.operation(word)?,
        };
        self.punct(')').map(|()| operation)
    }

    /// Whether a comma follows, and after it something other than an alignment or metadata.
    fn eat_operand_comma(&mut self) -> bool {
        !matches!(self.peek_second(), Token::Meta(_) | Token::Word("align" | "addrspace"))
            && self.eat_punct(',')
    }

    fn operands(&mut self, count: usize) -> Result<Vec<Operand<'t>>> {
        let next =
            |index| if index == 0 { Ok(()) } else { self.punct(',') }.and_then(|()| self.operand());
        (0..count).map(next).collect()
    }

    fn with_operands(&mut self, opcode: Opcode<'t>, count: usize) -> Result<Operation<'t>> {
        let args = self.operands(count)?;
        self.typed(opcode, args)
    }

    /// Two values after one type.
    fn with_pair(&mut self, opcode: Opcode<'t>) -> Result<Operation<'t>> {
        let first = self.operand()?;
        self.punct(',')?;
        let second = self.operand_of(first.ty)?;
        self.typed(opcode, vec![first, second])
    }

    /// Completes an operation whose result type follows from its operands.
    fn typed(&mut self, opcode: Opcode<'t>, args: Vec<Operand<'t>>) -> Result<Operation<'t>> {
        let types = &mut self.program.types;
        let ty = match &opcode {
            Opcode::ICmp(_) | Opcode::FCmp(_) => types
                .lanes_of(Atom::Int(1), types.lanes(args[0].ty).ok().and_then(|(_, lanes)| lanes)),
            Opcode::ExtractElement => types.part(args[0].ty, 0)?.ty,
            Opcode::ShuffleVector => {
                types.lanes_of(types.lanes(args[0].ty)?.0, types.lanes(args[2].ty)?.1)
            }
            Opcode::ExtractValue(path) => path
                .iter()
                .try_fold(args[0].ty, |ty, &index| types.part(ty, index).map(|part| part.ty))?,
            Opcode::Gep(_) => {
                let lanes = args.iter().find_map(|arg| types.lanes(arg.ty).ok()?.1);
                types.lanes_of(types.lanes(args[0].ty)?.0, lanes)
            }
            Opcode::Select | Opcode::AtomicRmw { .. } => args[1].ty,
            Opcode::CmpXchg(_) => {
                let fields = vec![args[1].ty, types.lanes_of(Atom::Int(1), None)];
                types.intern(Shape::Struct { fields, packed: false })
            }
            Opcode::Store(_) | Opcode::Fence | Opcode::Unsupported(_) => types.intern(Shape::Void),
            _ if opcode.is_terminator() => types.intern(Shape::Void),
            _ => args[0].ty,
        };
        Ok(Operation { opcode, args, ty })
    }

    fn operation(&mut self, word: &'t str) -> Result<Operation<'t>> {
        match word {
            "icmp" | "fcmp" => {
                while FAST_MATH.iter().any(|flag| self.eat_word(flag)) {}
                let predicate = self.word()?;
                self.with_pair(if word == "icmp" {
                    Opcode::ICmp(predicate)
                } else {
                    Opcode::FCmp(predicate)
                })
            }
            "alloca" | "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" => self.access(word),
            "ret" | "br" | "switch" | "unreachable" => self.terminator(word),
            "invoke" | "callbr" | "indirectbr" | "resume" | "landingpad" => {
                Err(Error::unsupported(format_args!("the instruction `{word}`")))
            }
            "va_arg" => self.unsupported("the instruction `va_arg`"),
            _ => self.computation(word),
        }
    }

    fn unsupported(&mut self, what: &str) -> Result<Operation<'t>> {
        while self.is_on_same_line() && !matches!(self.peek_second(), Token::Meta(_)) {
            self.skip()?;
        }
        self.typed(Opcode::Unsupported(what.into()), Vec::new())
    }

    fn computation(&mut self, word: &'t str) -> Result<Operation<'t>> {
        let line = self.line();
        self.attributes()?;
        if let Ok(binary) = word.parse() {
            return self.with_pair(Opcode::Binary(binary));
        }
        if let Ok(cast) = word.parse() {
            let args = self.operands(1)?;
            self.expect(Token::Word("to"))?;
            return Ok(Operation { opcode: Opcode::Cast(cast), args, ty: self.ty()? });
        }
        match word {
            "fadd" | "fsub" | "fmul" | "fdiv" | "frem" => self.with_pair(Opcode::Float(word)),
            "fneg" => self.with_operands(Opcode::Float(word), 1),
            "freeze" => self.with_operands(Opcode::Freeze, 1),
            "select" => self.with_operands(Opcode::Select, 3),
            "extractelement" => self.with_operands(Opcode::ExtractElement, 2),
            "insertelement" => self.with_operands(Opcode::InsertElement, 3),
            "shufflevector" => self.with_operands(Opcode::ShuffleVector, 3),
            "extractvalue" | "insertvalue" => {
                let (args, mut path) =
                    (self.operands(1 + usize::from(word == "insertvalue"))?, Vec::new());
                while self.eat_operand_comma() {
                    path.push(self.number()?);
                }
                self.typed(
                    if args.len() == 1 {
                        Opcode::ExtractValue(path)
                    } else {
                        Opcode::InsertValue(path)
                    },
                    args,
                )
            }
            "getelementptr" => {
                let element = self.ty()?;
                self.punct(',')?;
                let mut args = self.operands(1)?;
                while self.eat_operand_comma() {
                    self.eat_word("inrange");
                    args.push(self.operand()?);
                }
                self.typed(Opcode::Gep(element), args)
            }
            "phi" => self.phi(),
            _ => Err(Error::invalid(format!("`{word}` is no instruction")).at(line)),
        }
    }

    fn phi(&mut self) -> Result<Operation<'t>> {
        let (ty, mut incoming) = (self.ty()?, Vec::new());
        while self.eat_punct('[') {
            let value = self.operand_of(ty)?;
            self.punct(',')?;
            incoming.push((self.label_name()?, value));
            self.punct(']')?;
            self.eat_operand_comma();
        }
        incoming.sort_by_key(|&(label, _)| label);
        let (labels, args) = incoming.into_iter().unzip();
        Ok(Operation { opcode: Opcode::Phi(labels), args, ty })
    }

    fn label_name(&mut self) -> Result<Label> {
        match self.take() {
            Token::Local(name) => Ok(self.names.label(name.into())),
            found => self.unexpected("a block", found),
        }
    }

    fn label_after_comma(&mut self) -> Result<Label> {
        self.punct(',')?;
        self.expect(Token::Word("label"))?;
        self.label_name()
    }

    fn terminator(&mut self, word: &str) -> Result<Operation<'t>> {
        let (args, opcode) = match word {
            "unreachable" => (Vec::new(), Opcode::Unreachable),
            "ret" if self.eat_word("void") => (Vec::new(), Opcode::Ret),
            "ret" => (self.operands(1)?, Opcode::Ret),
            "br" if self.eat_word("label") => (Vec::new(), Opcode::Br(vec![self.label_name()?])),
            "br" => (
                self.operands(1)?,
                Opcode::Br(vec![self.label_after_comma()?, self.label_after_comma()?]),
            ),
            _ => {
                let (mut args, default, mut labels) =
                    (self.operands(1)?, self.label_after_comma()?, Vec::new());
                self.punct('[')?;
                while !self.eat_punct(']') {
                    args.push(self.operand()?);
                    labels.push(self.label_after_comma()?);
                }
                labels.push(default);
                (args, Opcode::Switch(labels))
            }
        };
        self.typed(opcode, args)
    }

    /// The first of any orderings that follow.
    fn ordering(&mut self) -> Result<Option<&'t str>> {
        if self.eat_word("syncscope") {
            self.skip()?;
        }
        let mut next = || ORDERINGS.into_iter().find(|ordering| self.eat_word(ordering));
        Ok([next(), next()][0])
    }

    fn access(&mut self, word: &str) -> Result<Operation<'t>> {
        while ["atomic", "volatile", "weak", "inalloca"].iter().any(|flag| self.eat_word(flag)) {}
        let stated = |ordering: Option<&'t str>| {
            ordering.ok_or_else(|| Error::invalid("an ordering is missing"))
        };
        let (args, opcode) = match word {
            "alloca" => {
                let element = self.ty()?;
                let args = if self.eat_operand_comma() { self.operands(1)? } else { Vec::new() };
                return Ok(Operation {
                    opcode: Opcode::Alloca(element),
                    args,
                    ty: self.program.types.pointer(0),
                });
            }
            "load" => {
                let ty: Ty = self.ty()?;
                self.punct(',')?;
                return Ok(Operation {
                    args: self.operands(1)?,
                    opcode: Opcode::Load(self.ordering()?),
                    ty,
                });
            }
            "store" => (self.operands(2)?, Opcode::Store(self.ordering()?)),
            "atomicrmw" => {
                let operation = self.word()?;
                (
                    self.operands(2)?,
                    Opcode::AtomicRmw { operation, ordering: stated(self.ordering()?)? },
                )
            }
            "cmpxchg" => (self.operands(3)?, Opcode::CmpXchg(stated(self.ordering()?)?)),
            _ => (Vec::new(), stated(self.ordering()?).map(|_| Opcode::Fence)?),
        };
        self.typed(opcode, args)
    }

    fn call(&mut self, align: &mut Option<u32>) -> Result<Operation<'t>> {
        self.attributes()?;
        let ty = self.ty()?;
        if self.eat_word("asm") {
            return self.unsupported("inline assembly");
        }
        let callee = match self.operand_of(ty)?.term {
            Term::Expression(mut cast) if matches!(cast.opcode, Opcode::Cast(_)) => {
                cast.args.swap_remove(0).term
            }
            term => term,
        };
        let Term::Global(callee) = callee else {
            return self.unsupported("a call through a pointer");
        };
        self.punct('(')?;
        let argument = |parser: &mut Self| {
            if parser.eat_word("metadata") {
                return parser.meta().map(|_| None);
            }
            let (ty, stated) = (parser.ty()?, parser.attributes()?.align.unwrap_or(1));
            if let Shape::Atom(Atom::Pointer { .. }) = parser.program.types.shape(ty) {
                *align = Some(align.map_or(stated, |align| align.min(stated)));
            }
            parser.operand_of(ty).map(Some)
        };
        let args = self.list(')', argument)?.into_iter().flatten().collect();
        while self.is_on_same_line() && !matches!(self.peek(), Token::Punct(',' | '}')) {
            self.skip()?;
        }
        Ok(Operation { opcode: Opcode::Call(callee), args, ty })
    }
}
