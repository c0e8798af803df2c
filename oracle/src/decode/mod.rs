//! Turns one pipeline of a launch into [`Code`], from the IR or from SPIR-V words.
//!
//! The two decoders share the [`builder::Builder`], which knows values, places and blocks, and
//! nothing of either language. Both inline every call, and neither recurses on calls or control flow.

mod builder;
mod ir;
mod moves;
mod order;
mod place;
mod prim;
mod resources;
mod spirv;

use std::collections::BTreeMap;

use warpcheck_ir::launch::{Launch, PipelineId, ShaderId};
use warpcheck_ir::spirv::Spirv;
use warpcheck_ir::{Module, PrimaryMap, text};

use self::builder::Builder;
use crate::code::{Code, Source};
use crate::mark::{Mark, Origin, Status};
use crate::options::Options;
use crate::outcome::{Reason, Site};

/// The result of a step of decoding.
type Decoded<T = ()> = Result<T, Reason>;

fn invalid<T>(problem: impl Into<String>) -> Decoded<T> {
    Err(Reason::Invalid(problem.into()))
}

/// The code of a case.
#[derive(Clone, Copy)]
pub(crate) enum Program<'a> {
    Ir(&'a Module),
    Spirv(&'a PrimaryMap<ShaderId, Spirv>),
}

/// A program, and the part of it that each [`Origin`] stands for.
pub(crate) struct Sources<'a> {
    pub program: Program<'a>,
    table: Vec<Source>,
}

impl<'a> Sources<'a> {
    pub fn new(program: Program<'a>) -> Self {
        Self { program, table: vec![Source::Unknown] }
    }

    pub fn decode(&mut self, launch: &Launch, id: PipelineId, options: &Options) -> Decoded<Code> {
        let pipeline = &launch.pipelines[id];
        let builder = Builder::new(launch, pipeline, options, &mut self.table);
        match self.program {
            Program::Ir(module) => ir::decode(module, builder),
            Program::Spirv(shaders) => match shaders.get(pipeline.shader) {
                Some(shader) => spirv::decode(shader, builder),
                None => invalid(format!("pipeline `{}` has no shader", pipeline.name)),
            },
        }
    }

    pub fn site(&self, origin: Origin) -> Site {
        match (self.program, self.table[origin.0 as usize]) {
            (Program::Ir(module), Source::Inst(func, inst)) => {
                let data = &module.funcs[func][inst];
                Site {
                    text: text::show_inst(module, func, inst),
                    line: data.line.map(u32::from),
                    location: module.pool[data.attrs].location.as_ref().map(ToString::to_string),
                }
            }
            (Program::Ir(module), Source::Var(func, var)) => {
                Site::new(format!("var {}", ir::var_name(module, func, var)))
            }
            (Program::Ir(module), Source::Global(global)) => {
                Site::new(format!("global {}", module.globals[global].name))
            }
            (
                Program::Spirv(shaders),
                Source::Word(shader, at) | Source::Declaration(shader, at),
            ) => spirv::site(&shaders[shader], at),
            _ => Site::new("undef".into()),
        }
    }

    /// Where a mark came from, in words.
    pub fn explain(&self, mark: Mark) -> String {
        match mark.blurred(Origin(0)).status() {
            Status::Exact | Status::Bounded(_) => crate::mark::Cause::Inexact.to_string(),
            Status::Poison(cause, Origin(0)) | Status::Unpromised(cause, Origin(0)) => {
                cause.to_string()
            }
            Status::Poison(cause, origin) | Status::Unpromised(cause, origin) => {
                format!("{cause}, at {}", self.site(origin))
            }
        }
    }

    /// Adds to `counts` the instructions of `code`, given how many invocations ran each block.
    pub fn count(&self, code: &Code, runs: &[u64], counts: &mut BTreeMap<String, u64>) {
        let (mut names, mut opcodes) = (rustc_hash::FxHashMap::default(), BTreeMap::new());
        for (block, &runs) in code.blocks.iter().zip(runs).filter(|&(_, &runs)| runs > 0) {
            for source in &self.table[block.origins.clone()] {
                match (self.program, *source) {
                    (Program::Ir(module), Source::Inst(func, inst)) => {
                        *names.entry(module.funcs[func][inst].op.name()).or_insert(0) += runs;
                    }
                    (Program::Spirv(shaders), Source::Word(shader, at)) => {
                        let opcode = shaders[shader].words()[at as usize] & 0xffff;
                        *opcodes.entry(opcode).or_insert(0) += runs;
                    }
                    _ => {}
                }
            }
        }
        let names = names.into_iter().map(|(name, runs)| (name.to_owned(), runs));
        let opcodes = opcodes.into_iter().map(|(opcode, runs)| (spirv::op_name(opcode), runs));
        names.chain(opcodes).for_each(|(name, runs)| *counts.entry(name).or_insert(0) += runs);
    }
}
