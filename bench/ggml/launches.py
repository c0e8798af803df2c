"""Launches for the Vulkan kernels of llama.cpp, as llama-cpp-python 0.3.38 has them.

Activations are normal around zero, weights have random quants and small scales, and whatever a root
or a logarithm needs is positive. A push constant that is not named is zero.
"""

import math
import random
import struct
from dataclasses import dataclass, field

COLUMNS, ROWS = 256, 2
COUNT = COLUMNS * ROWS
DICE = random.Random(1)


@dataclass
class Kernel:
    name: str
    source: str
    buffers: list[bytes]
    push: dict[str, float]
    groups: tuple[int, int, int] = (1, 1, 1)
    defines: dict[str, str] = field(default_factory=dict)
    constants: dict[int, int] = field(default_factory=dict)


def floats(values: list[float], code: str = "f") -> bytes:
    return struct.pack(f"<{len(values)}{code}", *values)


def normal(count: int = COUNT, code: str = "f") -> bytes:
    return floats([DICE.gauss(0, 1) for _ in range(count)], code)


def positive(count: int = COUNT, low: float = 0.1, high: float = 2) -> bytes:
    return floats([DICE.uniform(low, high) for _ in range(count)])


def shares() -> bytes:
    return positive(COUNT, 0, 2 / COLUMNS)


def zeros(count: int = COUNT) -> bytes:
    return bytes(4 * count)


def shape(tensor: int, columns: int = COLUMNS, rows: int = ROWS) -> dict[str, float]:
    """The extents and strides of a matrix, and the magic numbers that divide by them."""
    extents, strides = [columns, rows, 1, 1], [1, columns, columns * rows, columns * rows]
    push: dict[str, float] = {f"ne{tensor}{at}": it for at, it in enumerate(extents)}
    push |= {f"nb{tensor}{at}": it for at, it in enumerate(strides)}
    shifts = [int(math.log2(it)) for it in (columns * rows, columns * rows, columns)]
    for name, shift in zip(("012", "01", "0"), shifts):
        push |= {f"ne{tensor}_{name}mp": 1, f"ne{tensor}_{name}L": shift}
    return push | {f"ne{tensor}_Ls": sum(it << 8 * at for at, it in enumerate(shifts))}


TENSORS = {"ne": COUNT} | shape(0) | shape(1) | shape(2)
BY_ROW = {"KX": COLUMNS, "KY": ROWS}
EACH_ROW = (ROWS, 1, 1)

# For each format of weights: values in a block, its bytes, and where its f16 scales are.
QUANTS = {
    "q4_0": (32, 18, [0]),
    "q4_1": (32, 20, [0, 2]),
    "q5_0": (32, 22, [0]),
    "q5_1": (32, 24, [0, 2]),
    "q8_0": (32, 34, [0]),
    "q2_k": (256, 84, [80, 82]),
    "q3_k": (256, 110, [108]),
    "q4_k": (256, 144, [0, 2]),
    "q5_k": (256, 176, [0, 2]),
    "q6_k": (256, 210, [208]),
}


def weights(quant: str, count: int) -> bytes:
    values, size, scales = QUANTS[quant]
    blocks = [bytearray(DICE.randbytes(size)) for _ in range(count // values)]
    for block in blocks:
        for at in scales:
            block[at : at + 2] = floats([DICE.uniform(0.002, 0.02)], "e")
    return b"".join(blocks)


def elementwise() -> list[Kernel]:
    push = TENSORS | {"param1": 0.3, "param2": 0.8, "param3": 0.5, "param4": -1e-6}
    unary = "sqr sqrt sin cos leaky_relu tanh elu sigmoid gelu gelu_quick gelu_erf silu hardswish"
    found = []
    for op in f"{unary} hardsigmoid exp expm1 softplus xielu".split():
        source = positive() if op == "sqrt" else normal()
        found.append(Kernel(op, "unary", [source, zeros()], push, defines={"OP": f"op_{op}"}))
    for op in "add sub mul div add1 acc".split():
        second = positive() if op == "div" else normal()
        buffers = [normal(), second, zeros()]
        found.append(Kernel(op, op, buffers, TENSORS, defines={"ADD_RMS": "0"}))
    gates = TENSORS | {"N": COUNT, "mode": 2, "alpha": 1.702, "limit": 7}
    for op in "geglu reglu swiglu swiglu_oai swiglu_clamp geglu_erf geglu_quick".split():
        found.append(Kernel(op, op, [normal(), normal(), zeros()], gates))
    whole = {"KX": COUNT}
    adam = floats([1e-3, 0.9, 0.999, 1e-8, 0.01, 10, 1000])
    moments = [normal(), normal(), normal(), positive(), adam]
    snake = [normal(), positive(ROWS, 0.5, 1), positive(ROWS), zeros()]
    return found + [
        Kernel("scale", "scale", [normal(), zeros()], push),
        Kernel("log", "log", [positive(), zeros()], push),
        Kernel("arange", "arange", [zeros()], whole | {"param1": 0.3, "param2": 0.1}),
        Kernel("silu_back", "silu_back", [normal(), normal(), zeros()], whole),
        Kernel("adamw", "opt_step_adamw", moments, whole),
        Kernel("sgd", "opt_step_sgd", [normal(), normal(), floats([1e-3, 0.01])], whole),
        Kernel("snake", "snake", snake, {"ne0": COLUMNS, "ne1": ROWS}, (1, ROWS, 1)),
    ]


def reductions() -> list[Kernel]:
    def by_row(name: str, buffers: list[bytes], push: dict[str, float], **more) -> Kernel:
        return Kernel(name, name, buffers, push, EACH_ROW, **more)

    eps = {"param1": 1e-5}
    sums = TENSORS | {"n_cols": COLUMNS, "weight": 1 / COLUMNS}
    sums |= {"ne0_12mp": 1, "ne0_12L": 1, "ne0_1mp": 1, "ne0_1L": 1}
    soft = TENSORS | BY_ROW | {"scale": 0.125, "nrows_x": ROWS}
    plain = {"USE_SUBGROUP_ADD": "0", "C_TYPE": "float"}
    lanes = {0: 32}
    sunk = [normal(), normal(), normal(), zeros()]
    labelled = [normal(), shares()]
    return [
        by_row("norm", [normal(), zeros()], TENSORS | eps),
        by_row("l2_norm", [normal(), zeros()], TENSORS | eps),
        by_row("group_norm", [normal(), zeros()], BY_ROW | eps),
        by_row("rms_norm", [normal(), normal(), zeros()], TENSORS | eps, defines=plain, constants={3: 512}),
        by_row("rms_norm_back", [normal(), normal(), zeros()], BY_ROW | eps),
        by_row("soft_max", [normal(), normal(), zeros(), zeros()], soft, constants=lanes),
        Kernel("soft_max_sinks", "soft_max", sunk, soft | {"has_sinks": 1}, EACH_ROW, constants=lanes),
        by_row("soft_max_back", [normal(), shares(), zeros()], BY_ROW | {"param1": 0.125}, constants=lanes),
        by_row("cross_entropy_loss", [*labelled, zeros(ROWS)], BY_ROW, constants=lanes),
        by_row("cross_entropy_loss_back", [positive(1), *labelled, zeros()], BY_ROW, constants=lanes),
        by_row("sum_rows", [normal(), zeros()], sums, constants=lanes),
        Kernel("split_k_reduce", "mul_mat_split_k_reduce", [normal(4 * COUNT), zeros()], {"ne": COUNT, "k_num": 4}),
    ]


def positions() -> list[Kernel]:
    rope = TENSORS | {"nrows": ROWS, "n_dims": COLUMNS, "freq_scale": 1, "attn_factor": 1}
    rope |= {"theta_scale": 10000 ** (-2 / COLUMNS), "ne01": 1, "ne02": ROWS, "nb02": COLUMNS, "nb12": COLUMNS}
    tokens = [normal(), struct.pack("<2i", 2, 37), zeros(), zeros(), zeros()]
    types = {"ROPE_D_TYPE": "float"}
    steps = {"nb1": COLUMNS, "dim": COLUMNS, "max_period": 10000}
    return [
        Kernel("rope_norm", "rope_norm", tokens, rope, EACH_ROW, types),
        Kernel("rope_neox", "rope_neox", tokens, rope, EACH_ROW, types),
        Kernel("timestep", "timestep_embedding", [floats([2, 37]), zeros()], steps, (1, ROWS, 1)),
    ]


def windows() -> list[Kernel]:
    pool = {"IW": 16, "IH": 16, "OW": 8, "OH": 8, "OC": 2, "pelements": 128, "op": 1}
    pool |= {"IL": 128, "OL": 64, "k0": 2, "k1": 2, "s0": 2, "s1": 2}
    depthwise = {"ne": COUNT, "batches": 1, "channels": 2, "knl_w": 3, "knl_h": 3}
    depthwise |= {name: 16 for name in ("dst_w", "dst_h", "src_w", "src_h")}
    depthwise |= {f"{name}_{axis}": 1 for name in ("stride", "pad", "dilation") for axis in "xy"}
    transposed = {"Cout": 2, "Cin": 4, "K": 3, "L": 64, "KL": 66, "s0": 1}
    transposed |= {"nb01": 3, "nb02": 6, "nb11": 64, "nb1": 66}
    ssm = {"nb01": 19 * 4, "nb11": 16, "dst_nb0": 4, "dst_nb1": 128, "nc": 4, "ncs": 19}
    ssm |= {"nr": 32, "n_t": 16, "n_s": 1}
    upscale = shape(0, 8, 8) | shape(1, 16, 16) | {"ne": 256, "pixel_offset": 0.5}
    upscale |= {"sf0": 2, "sf1": 2, "sf2": 1, "sf3": 1}
    outer = {"ne": 256} | shape(0, 16, 32) | shape(1, 16, 32) | shape(2, 16, 16)
    pair = [normal(), normal(), zeros()]
    return [
        Kernel("pool1d", "pool1d", [normal(), zeros()], pool),
        Kernel("pool2d", "pool2d", [normal(), zeros()], pool, constants={0: 512}),
        Kernel("conv2d_dw", "conv2d_dw", pair, depthwise, defines={"WHCN": "1"}),
        Kernel("conv_transpose_1d", "conv_transpose_1d", pair, transposed, (2, 1, 1)),
        Kernel("ssm_conv", "ssm_conv", [normal(608), normal(), zeros(), zeros()], ssm, constants={0: 32, 1: 16}),
        Kernel("upscale", "upscale", [normal(), zeros()], upscale, constants={0: 1}),
        Kernel("out_prod", "out_prod", pair, outer),
    ]


def recurrences() -> list[Kernel]:
    push = {"B": 1, "T": 4, "C": 64, "H": 1, "scale": 0.125}
    # `n` is an activation, and `d` a decay.
    inputs = {"wkv6": "nnnnd", "wkv7": "ndnnnn", "gla": "nnnd"}
    draw = {"n": lambda: normal(256), "d": lambda: positive(256, 0.5, 1)}
    return [
        Kernel(name, name, [*(draw[it]() for it in kinds), normal(4096), zeros(4352)], push)
        for name, kinds in inputs.items()
    ]


def quantised() -> list[Kernel]:
    columns, rows = 1024, 4
    push = {"ncols": columns, "stride_a": columns, "stride_b": columns, "stride_d": rows}
    push |= {"batch_stride_a": columns * rows, "batch_stride_b": columns, "batch_stride_d": rows}
    push |= {"ne02": 1, "ne12": 1, "broadcast2": 1, "broadcast3": 1}
    vectors = {"B_TYPEV2": "vec2", "B_TYPEV4": "vec4"}
    dense = {"f32": normal(columns * rows), "f16": normal(columns * rows, "e")}
    found = []
    for quant in [*dense, *QUANTS]:
        matrix = dense.get(quant) or weights(quant, columns * rows)
        source = f"mul_mat_vec_{quant}" if quant.endswith("_k") else "mul_mat_vec"
        buffers = [matrix, normal(columns), zeros(rows), zeros(rows), zeros(rows)]
        defines = {f"DATA_A_{quant.upper()}": "1"}
        name = f"mul_mat_vec_{quant}"
        found.append(Kernel(name, source, buffers, push, (rows, 1, 1), defines | vectors, {0: 32}))
        if quant in QUANTS:
            name, defines = f"dequant_{quant}", defines | {"D_TYPE": "float16_t"}
            found.append(Kernel(name, name, [matrix, zeros()], {"nel": columns}, defines=defines))
    return found


KERNELS = elementwise() + reductions() + positions() + windows() + recurrences() + quantised()
