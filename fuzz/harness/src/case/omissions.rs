//! What a tool leaves out of every module by design, and so must not be blamed for.

use spirv::{Decoration, ExecutionMode, Op};
use warpcheck_compiler::back::Style;
use warpcheck_ir::text;

use super::{Source, styles};
use crate::error::Result;
use crate::judge::{Context, judge};
use crate::route::{Artifact, Lowering};

/// Something that a tool is taken to drop by design if it drops it from the plainest program.
pub(crate) struct Omission {
    /// What programs then do without.
    pub avoid: &'static str,
    /// The same, for the user.
    pub description: &'static str,
    program: &'static str,
    is_kept_by: fn(Op, &[u32]) -> bool,
}

pub(crate) const ALL: [Omission; 4] = [
    // A pipeline cannot change the value of a constant that has been resolved.
    Omission {
        avoid: "spec",
        description: "specialisation constants, which it resolves",
        program: "wir 1\nglobal data: [i32] read_write 0:0\nspec tuning id 0 = 7
                  kernel main size(64, 1, 1) {\ndata[global_id()[0]] = tuning\n}",
        is_kept_by: |op, _| op == Op::SpecConstant,
    },
    // Neither GLSL nor WGSL has a way to say it.
    Omission {
        avoid: "aliased",
        description: "buffers with two bindings, whose Aliased decoration it drops",
        program: "wir 1\nglobal one: [i32] read_write 0:0 aliased
                  global other: [i32] read_write 0:1 aliased
                  kernel main size(64, 1, 1) {\nlet id = global_id()[0]
                  one[id] = 1\nother[id] = add(other[id], one[id])\n}",
        is_kept_by: |op, operands| {
            op == Op::Decorate && operands.get(1) == Some(&(Decoration::Aliased as u32))
        },
    },
    Omission {
        avoid: "no-contraction",
        description: "exact float arithmetic, whose NoContraction decoration it drops",
        program: "wir 1\nglobal data: [f32] read_write 0:0
                  kernel main size(64, 1, 1) {\nlet id = global_id()[0]
                  data[id] = fadd(fmul(data[id], 1.1), 0.3)\n}",
        is_kept_by: |op, operands| {
            op == Op::Decorate && operands.get(1) == Some(&(Decoration::NoContraction as u32))
        },
    },
    Omission {
        avoid: "float-modes",
        description: "execution modes for floats, which it drops",
        program: "wir 1\nglobal data: [f32] read_write 0:0
                  kernel main size(64, 1, 1) round_nearest<f32> preserve_specials<f32> {
                  let id = global_id()[0]\ndata[id] = fadd(data[id], 0.3)\n}",
        is_kept_by: |op, operands| {
            let mode = operands.get(1).and_then(|&number| ExecutionMode::from_u32(number));
            let modes = [ExecutionMode::RoundingModeRTE, ExecutionMode::SignedZeroInfNanPreserve];
            op == Op::ExecutionMode && mode.is_some_and(|mode| modes.contains(&mode))
        },
    },
];

impl Omission {
    /// Whether the target's tools compile the program, and drop this from it.
    pub fn is_made_by(&self, source: &Source, cx: &mut Context) -> Result<bool> {
        let style = styles::conventional(&Style::default());
        let route = source.route(&Lowering { style, ..Lowering::default() });
        let route = route.head(route.compilers.len());
        let trial = judge(&route, text::parse(self.program).expect("the probe parses"), cx)?;
        let output = trial.artifacts.get(route.compilers.len()).and_then(Artifact::as_spirv);
        let modules = output.iter().flat_map(|case| case.shaders.values());
        let code: Vec<(Op, &[u32])> = modules
            .flat_map(|module| module.instructions())
            .filter_map(|words| Some((Op::from_u32(words[0] & 0xffff)?, &words[1..])))
            .collect();
        let stores = code.iter().any(|&(op, _)| op == Op::Store);
        Ok(stores && !code.iter().any(|&(op, operands)| (self.is_kept_by)(op, operands)))
    }
}
