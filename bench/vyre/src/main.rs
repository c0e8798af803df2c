//! Runs the `lcg` kernel on vyre-reference, and writes the bytes of `dst` to standard output.

use std::io::Write;

use vyre_foundation::ir::{BufferAccess, BufferDecl, DataType, Expr, Node, Program};
use vyre_reference::value::Value;

const INVOCATIONS: u32 = 1024;
const ROUNDS: u32 = 1000;

fn main() -> std::io::Result<()> {
    let buffer = |name, binding, access| {
        BufferDecl::storage(name, binding, access, DataType::U32).with_count(INVOCATIONS)
    };
    let (x, id) = (|| Expr::var("x"), || Expr::InvocationId { axis: 0 });
    let round = vec![
        Node::assign("x", Expr::add(Expr::mul(x(), Expr::u32(1_664_525)), Expr::var("i"))),
        Node::assign("x", Expr::bitxor(x(), Expr::shr(x(), Expr::u32(13)))),
    ];
    let program = Program::wrapped(
        vec![buffer("src", 0, BufferAccess::ReadOnly), buffer("dst", 1, BufferAccess::ReadWrite)],
        [64, 1, 1],
        vec![
            Node::let_bind("x", Expr::load("src", id())),
            Node::loop_for("i", Expr::u32(0), Expr::u32(ROUNDS), round),
            Node::store("dst", id(), x()),
        ],
    );
    let series: Vec<u8> = (0..INVOCATIONS).flat_map(u32::to_le_bytes).collect();
    let inputs = [Value::from(series.clone()), Value::from(series)];
    let outputs = vyre_reference::reference_eval(&program, &inputs).expect("the kernel runs");
    std::io::stdout().write_all(&outputs.last().expect("there is an output").to_bytes())
}
