//! Every integer instruction and intrinsic, at usual and odd widths, gives what `lli` gives.

use warpcheck_generator::entropy;
use warpcheck_ir::Case;

use crate::{executed, first_difference, imported, launch, lli};

const LANES: usize = 64;

/// The bytes of one operand or result.
const SLOT: usize = 32;

/// Instructions that leave `%r`. `T` is the integer type; `%n` is a count in range, `%d` a safe divisor.
fn operations(bits: u32) -> Vec<String> {
    let mut all: Vec<String> = Vec::new();
    let mut add =
        |names: &str, form: &str| all.extend(names.split(' ').map(|name| form.replace("OP", name)));
    add("add sub mul and or xor", "%r = OP T %a, %b");
    add("shl lshr ashr", "%r = OP T %a, %n");
    add("shl lshr ashr", &format!("%r = OP T %a, {}", bits / 3));
    add(
        "eq ne ult ule ugt uge slt sle sgt sge",
        "%t = icmp OP T %a, %b\n%r = select i1 %t, T 1, T 0",
    );
    add("zext sext", "%t = OP T %a to i200\n%u = lshr i200 %t, 5\n%r = trunc i200 %u to T");
    add("-3", "%t = sub T OP, %a\n%r = freeze T %t");
    if bits <= 64 {
        add("udiv sdiv urem srem", "%r = OP T %a, %d");
        add(
            "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat",
            "%r = call T @llvm.OP.T(T %a, T %b)",
        );
        add("abs ctlz cttz", "%r = call T @llvm.OP.T(T %a, i1 false)");
        add("ctpop bitreverse", "%r = call T @llvm.OP.T(T %a)");
        // At odd widths, the code of LLVM 14 lets bits above a truncated count into the remainder.
        add("fshl fshr", "%t = add T %n, %n\n%r = call T @llvm.OP.T(T %a, T %b, T %t)");
        let flag = "%t = call {T,i1} @llvm.OP.with.overflow.T(T %a, T %b)\n%u = extractvalue {T,i1} %t, 1\n%v = extractvalue {T,i1} %t, 0\n%r = select i1 %u, T %a, T %v";
        add("sadd uadd ssub usub smul umul", flag);
        let lanes = "%t = insertelement <2xT> undef, T %a, i32 0\n%u = insertelement <2xT> %t, T %b, i32 1\n%r = call T @llvm.vector.reduce.OP.v2T(<2xT> %u)";
        add("add xor smax umin", &lanes.replace("2xT", "2 x T"));
    }
    if (16..=64).contains(&bits) {
        add(
            "half float double",
            "%t = trunc T %a to i11\n%u = sitofp i11 %t to OP\n%r = fptosi OP %u to T",
        );
        add(
            "si ui",
            "%t = trunc T %a to i13\n%u = sitofp i13 %t to float\n%v = fmul float %u, 6.45e+01\n%r = call T @llvm.fptoOP.sat.T.f32(float %v)",
        );
    }
    if bits.is_multiple_of(16) {
        add("bswap", if bits <= 64 { "%r = call T @llvm.OP.T(T %a)" } else { "%r = xor T %a, -1" });
        let lanes = format!("<{} x i8>", bits / 8);
        add(
            &bits.to_string(),
            &format!(
                "%t = bitcast T %a to {lanes}\n%u = mul {lanes} %t, %t\n%r = bitcast {lanes} %u to iOP"
            ),
        );
    }
    all
}

fn kernel(bits: u32, operations: &[String]) -> String {
    let mut text = String::new();
    for (index, operation) in operations.iter().enumerate() {
        text += &format!(
            "define internal T @f{index}(T %a, T %b, T %n, T %d) {{\n{operation}\nret T %r\n}}\n"
        );
    }
    text += &format!(
        "define void @kernel(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %local_index) {{
        %row = getelementptr [2 x i256], ptr addrspace(1) %in, i32 %local_index
        %second = getelementptr i8, ptr addrspace(1) %row, i32 {SLOT}
        %wa = load i256, ptr addrspace(1) %row, align 8
        %wb = load i256, ptr addrspace(1) %second, align 2
        %a = trunc i256 %wa to T
        %b = trunc i256 %wb to T
        %low = trunc i256 %wb to i32
        %count = urem i32 %low, {bits}
        %wn = zext i32 %count to i256
        %n = trunc i256 %wn to T
        %next = add T %b, 1
        %risky = icmp ule T %next, 1
        %d = select i1 %risky, T 3, T %b\n"
    );
    for index in 0..operations.len() {
        text += &format!(
            "%r{index} = call T @f{index}(T %a, T %b, T %n, T %d)
            %w{index} = zext T %r{index} to i256
            %p{index} = getelementptr [{LANES} x i256], ptr addrspace(1) %out, i64 {index}, i32 %local_index
            store i256 %w{index}, ptr addrspace(1) %p{index}, align 8\n"
        );
    }
    let metadata = "!air.kernel = !{!0}\n!0 = !{ptr @kernel, !{}, !{!{i32 2, !\"air.thread_index_in_threadgroup\"}}}";
    format!("{text}ret void\n}}\n{metadata}").replace('T', &format!("i{bits}"))
}

/// Every pair of five edge values, and then random pairs.
fn operands(bits: u32) -> Vec<u8> {
    let mut bytes = entropy(9, bits.into())[..LANES * 2 * SLOT].to_vec();
    let sign = 1_u128 << (bits - 1);
    let edges = [0, 1, u128::MAX, sign, sign - 1];
    let pairs = edges.iter().flat_map(|&a| edges.map(|b| [a, b]));
    for (slot, value) in bytes.chunks_mut(SLOT).zip(pairs.flatten()) {
        slot[..16].copy_from_slice(&value.to_le_bytes());
    }
    bytes
}

#[test]
fn integers_of_any_width_agree_with_lli() {
    let mut failures = Vec::new();
    for bits in [1, 3, 8, 16, 24, 32, 33, 48, 64, 65, 96, 128] {
        let mut operations = operations(bits);
        // No `i1` is a safe signed divisor.
        operations.retain(|operation| {
            bits > 1 || !operation.contains("sdiv") && !operation.contains("srem")
        });
        let (text, input, output) =
            (kernel(bits, &operations), operands(bits), vec![0; operations.len() * LANES * SLOT]);
        let expected = lli::run(&text, &[&input, &output], LANES as u32).remove(1);
        let execution =
            executed(&Case { module: imported(&text), launch: launch(&[&input, &output], 1) })
                .unwrap();
        let results = execution
            .contents()
            .values()
            .nth(1)
            .unwrap()
            .chunks(LANES * SLOT)
            .zip(expected.chunks(LANES * SLOT));
        for ((found, expected), operation) in results.zip(&operations) {
            let lane = first_difference(found, expected).map(|word| word * 4 / SLOT);
            failures.extend(lane.map(|lane| format!("i{bits}, lane {lane}: {operation:?}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
