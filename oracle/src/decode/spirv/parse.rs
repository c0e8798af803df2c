//! Splits a module into instructions, and indexes its names, decorations and functions.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};
use warpcheck_ir::spirv::Spirv;

use crate::decode::{Decoded, invalid};
use crate::outcome::Reason;

/// One instruction. Word 0 is its opcode.
#[derive(Clone, Copy, Debug)]
pub(super) struct Inst<'a> {
    /// Where it starts in the module.
    pub at: u32,
    /// `None` if the opcode is unknown.
    pub op: Option<Op>,
    pub words: &'a [u32],
}

impl<'a> Inst<'a> {
    pub fn word(self, index: usize) -> Decoded<u32> {
        self.words
            .get(index)
            .copied()
            .ok_or_else(|| Reason::Invalid("an operand is missing".into()))
    }

    /// The words from `index` on.
    pub fn rest(self, index: usize) -> &'a [u32] {
        self.words.get(index..).unwrap_or_default()
    }

    /// The string that starts at word `index`.
    pub fn string(self, index: usize) -> String {
        let bytes = self.rest(index).iter().flat_map(|word| word.to_le_bytes());
        String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>())
            .into_owned()
    }

    pub fn is(self, op: Op) -> bool {
        self.op == Some(op)
    }

    pub fn ends_block(self) -> bool {
        let branches = matches!(self.op, Some(Op::Branch | Op::BranchConditional | Op::Switch));
        branches || matches!(self.op, Some(Op::Return | Op::ReturnValue | Op::Unreachable))
    }
}

/// The instructions of `shader`, as far as their lengths fit.
pub(super) fn instructions(shader: &Spirv) -> impl Iterator<Item = Inst<'_>> {
    shader.instructions().scan(5, |next, words| {
        let at = std::mem::replace(next, *next + words.len() as u32);
        Some(Inst { at, op: Op::from_u32(words[0] & 0xffff), words })
    })
}

/// A decoration: the member that it is on, if any, then its number and operands.
type Decorated<'a> = (Option<u32>, &'a [u32]);

#[derive(Default)]
pub(super) struct Function<'a> {
    pub params: Vec<Inst<'a>>,
    /// Each block's label, and its instructions but for line information.
    pub blocks: Vec<(u32, Vec<Inst<'a>>)>,
}

#[derive(Default)]
pub(super) struct Parsed<'a> {
    /// Everything outside functions but names and decorations.
    pub globals: Vec<Inst<'a>>,
    pub functions: FxHashMap<u32, Function<'a>>,
    names: FxHashMap<u32, Inst<'a>>,
    decorations: FxHashMap<u32, Vec<Decorated<'a>>>,
    /// Something is decorated `RelaxedPrecision`.
    pub relaxed: bool,
}

/// The most decorations on one id, which decoration groups could otherwise multiply without end.
const MAX_DECORATIONS: usize = 1 << 17;

impl<'a> Parsed<'a> {
    pub fn new(shader: &'a Spirv) -> Decoded<Self> {
        let (mut parsed, mut end) = (Self::default(), 5);
        let mut open: Option<(u32, Function<'a>)> = None;
        for inst in instructions(shader) {
            end = inst.at as usize + inst.words.len();
            match (inst.op, &mut open) {
                (Some(Op::Line | Op::NoLine | Op::Nop), _) => {}
                (Some(Op::Function), None) => open = Some((inst.word(2)?, Function::default())),
                (Some(Op::FunctionEnd), Some(_)) => parsed.functions.extend(open.take()),
                (Some(Op::FunctionParameter), Some((_, function))) => function.params.push(inst),
                (Some(Op::Label), Some((_, function))) => {
                    function.blocks.push((inst.word(1)?, Vec::new()))
                }
                (op, Some((_, function))) => match function.blocks.last_mut() {
                    // Debug information may stand between blocks.
                    Some((_, insts))
                        if inst.is(Op::ExtInst)
                            && insts.last().is_some_and(|it| it.ends_block()) => {}
                    Some((_, insts)) => insts.push(inst),
                    None if op == Some(Op::ExtInst) => {}
                    None => {
                        return invalid(format!(
                            "the instruction at word {} is in no block",
                            inst.at
                        ));
                    }
                },
                (_, None) => parsed.global(inst)?,
            }
        }
        if end != shader.words().len() {
            return invalid(format!(
                "the instruction at word {end} has no length, or is cut short"
            ));
        }
        if open.is_some() {
            return invalid("the module is cut short inside a function");
        }
        Ok(parsed)
    }

    fn global(&mut self, inst: Inst<'a>) -> Decoded {
        match inst.op {
            Some(Op::Name) => drop(self.names.insert(inst.word(1)?, inst)),
            Some(Op::Decorate) => self.decorate(inst.word(1)?, (None, inst.rest(2)))?,
            Some(Op::MemberDecorate) => {
                self.decorate(inst.word(1)?, (Some(inst.word(2)?), inst.rest(3)))?
            }
            Some(op @ (Op::GroupDecorate | Op::GroupMemberDecorate)) => {
                let group = self.decorations.get(&inst.word(1)?).cloned().unwrap_or_default();
                if group.len() > 64 {
                    return Err(Reason::Limit("a group of over 64 decorations".into()));
                }
                for target in inst.rest(2).chunks(if op == Op::GroupDecorate { 1 } else { 2 }) {
                    group.iter().try_for_each(|&(_, words)| {
                        self.decorate(target[0], (target.get(1).copied(), words))
                    })?;
                }
            }
            _ => self.globals.push(inst),
        }
        Ok(())
    }

    fn decorate(&mut self, id: u32, decorated: Decorated<'a>) -> Decoded {
        self.relaxed |= decorated.1.first() == Some(&(Decoration::RelaxedPrecision as u32));
        let list = self.decorations.entry(id).or_default();
        list.push(decorated);
        if list.len() > MAX_DECORATIONS {
            return Err(Reason::Limit(format!("%{id} has over {MAX_DECORATIONS} decorations")));
        }
        Ok(())
    }

    /// Each `decoration` on `id` or its members: the member, and the first operand or else zero.
    pub fn decorated(
        &self,
        id: u32,
        decoration: Decoration,
    ) -> impl Iterator<Item = (Option<u32>, u32)> {
        let all = self.decorations.get(&id).into_iter().flatten();
        all.filter(move |(_, words)| words.first() == Some(&(decoration as u32)))
            .map(|&(member, words)| (member, words.get(1).copied().unwrap_or(0)))
    }

    /// The operand of `decoration` on `id` itself.
    pub fn decoration(&self, id: u32, decoration: Decoration) -> Option<u32> {
        self.decorated(id, decoration)
            .find(|(member, _)| member.is_none())
            .map(|(_, operand)| operand)
    }

    pub fn has(&self, id: u32, decoration: Decoration) -> bool {
        self.decoration(id, decoration).is_some()
    }

    pub fn name(&self, id: u32) -> String {
        let name = self.names.get(&id).map(|inst| inst.string(2));
        name.filter(|name| !name.is_empty()).unwrap_or_else(|| format!("%{id}"))
    }
}
