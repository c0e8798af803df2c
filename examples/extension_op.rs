//! Adds an op of one's own. The reference interpreter calls `evaluate` and the compiler calls `lower`,
//! so each checks the other.

use std::sync::Arc;

use warpcheck::{Builder, Effect, Extension, Tester, Type, Value};

/// The mean of two unsigned numbers, rounded down, without overflow.
struct Average;

impl Extension for Average {
    fn name(&self) -> &str {
        "average"
    }

    fn params(&self) -> Vec<Type> {
        vec![Type::I32, Type::I32]
    }

    fn result(&self) -> Type {
        Type::I32
    }

    fn effect(&self) -> Effect {
        Effect::Pure
    }

    fn evaluate(&self, operands: &[u64]) -> Option<Vec<u64>> {
        Some(vec![(operands[0] + operands[1]) / 2])
    }

    fn lower(&self, builder: &mut Builder<'_>, operands: &[Value]) -> Value {
        let both = builder.and(operands[0], operands[1]);
        let either = builder.xor(operands[0], operands[1]);
        let half = builder.lshr(either, 1);
        builder.add(both, half)
    }
}

const PROGRAM: &str = "wir 1

global data: [i32] read_write 0:0

kernel main size(4, 1, 1) {
  let i = local_index()
  data[i] = ext.average(data[i], 0xfffffff0)
}

buffer data = u32 [0, 7, 0x80000000, 0xffffffff]

pipeline main = main {
  storage 0:0 = data
}

dispatch main 1, 1, 1
";

fn main() -> Result<(), warpcheck::Error> {
    Tester::target("self")?.check_text(PROGRAM, &[Arc::new(Average)])?;
    println!("the lowering of ext.average agrees with its definition");
    Ok(())
}
