#!/usr/bin/env python3
"""Plants operator swaps in the Vulkan kernels of llama.cpp, and counts those that warpcheck notices.

    swaps.py SHADERS [KERNEL...]

SHADERS is the folder `ggml/src/ggml-vulkan/vulkan-shaders`. `warpcheck`, `glslangValidator` and SPIRV-Tools
come from PATH. A swap counts if it changes the output on the oracle's own device. It is noticed if `warpcheck
run` fails a tool that makes it. Each kernel also runs unchanged on the default driver, where it must not fail.
"""

import json
import random
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from launches import KERNELS, Kernel

SWAPS = {
    "OpFAdd": "OpFSub",
    "OpFSub": "OpFAdd",
    "OpFMul": "OpFAdd",
    "OpFDiv": "OpFMul",
    "OpFNegate": "OpCopyObject",
    "Exp": "Exp2",
    "Log": "Log2",
    "Sin": "Cos",
    "Cos": "Sin",
    "Tanh": "Atan",
    "Sqrt": "InverseSqrt",
    "InverseSqrt": "Sqrt",
    "FMax": "FMin",
    "FMin": "FMax",
    "Fma": "FMix",
}
SITE = re.compile(rf"(?<= )({'|'.join(SWAPS)})(?= %)")
SINGLE_SWAPS = 8
TYPES = {name: "float" for name in ("A_TYPE", "B_TYPE", "D_TYPE", "FLOAT_TYPE")} | {"FLOAT_TYPEV2": "vec2"}


def tool(*words: object) -> str:
    done = subprocess.run([str(it) for it in words], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{words[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def compile_kernel(kernel: Kernel, shaders: Path, work: Path) -> tuple[str, bytes]:
    """The kernel's assembly, and its push constants."""
    defines = TYPES | kernel.defines
    if any(name.startswith("DATA_A_") for name in defines):
        del defines["A_TYPE"]
    source, binary = shaders / f"{kernel.source}.comp", work / "kernel.spv"
    flags = [f"-D{name}={value}" for name, value in defines.items()]
    flags.append("-P#extension GL_GOOGLE_include_directive : enable")
    tool("glslangValidator", "--target-env", "vulkan1.2", *flags, source, "-o", binary)
    assembly = tool("spirv-dis", binary)
    return assembly, push_constants(kernel, assembly)


def push_constants(kernel: Kernel, assembly: str) -> bytes:
    block = re.search(r"= OpTypePointer PushConstant %(\w+)", assembly)[1]
    types = re.search(rf"%{block} = OpTypeStruct (.*)", assembly)[1].split()
    if len(types) == 1 and f"{types[0]} = OpTypeStruct" in assembly:
        block = types[0][1:]
        types = re.search(rf"%{block} = OpTypeStruct (.*)", assembly)[1].split()
    names = re.findall(rf'OpMemberName %{block} \d+ "(\w+)"', assembly)
    offsets = [int(it) for it in re.findall(rf"OpMemberDecorate %{block} \d+ Offset (\d+)", assembly)]
    push = bytearray(offsets[-1] + 4)
    for name, kind, offset in zip(names, types, offsets, strict=True):
        struct.pack_into("<f" if kind == "%float" else "<I", push, offset, kernel.push.get(name, 0))
    return bytes(push)


def script(kernel: Kernel, assembly: str, push: bytes) -> str:
    def buffer(name: str, data: bytes) -> str:
        words = struct.unpack(f"<{len(data) // 4}I", data)
        return f"BUFFER {name} DATA_TYPE uint32 DATA {' '.join(map(str, words))} END"

    bindings = range(len(kernel.buffers))
    constants = "".join(f" SPECIALIZE {id} AS uint32 {it}" for id, it in kernel.constants.items())
    return "\n".join([
        f"#!amber\nSHADER compute shader SPIRV-ASM TARGET_ENV spv1.5\n{assembly}END",
        buffer("constants", push),
        *(buffer(f"b{at}", kernel.buffers[at]) for at in bindings),
        f"PIPELINE compute main\nATTACH shader{constants}\nBIND BUFFER constants AS push_constant",
        *(f"BIND BUFFER b{at} AS storage DESCRIPTOR_SET 0 BINDING {at}" for at in bindings),
        "END\nRUN main {} {} {}\n".format(*kernel.groups),
    ])


def run(path: Path, target: str) -> dict:
    command = ["warpcheck", "run", path, "--json", "--target", target]
    done = subprocess.run(command, capture_output=True, text=True)
    return json.loads(done.stdout) if done.stdout else sys.exit(done.stderr)


def mutants(assembly: str) -> list[tuple[str, str]]:
    """Each operator swapped throughout, and single ones in a random order."""
    sites = list(SITE.finditer(assembly))
    random.Random(1).shuffle(sites)
    every = [("every", assembly.replace(f" {op} %", f" {SWAPS[op]} %")) for op in sorted({it[0] for it in sites})]
    return every + [("one", assembly[: it.start()] + SWAPS[it[0]] + assembly[it.end() :]) for it in sites[:40]]


def measure(kernel: Kernel, shaders: Path, work: Path) -> Counter:
    assembly, push = compile_kernel(kernel, shaders, work)
    right, wrong, text, binary = (work / it for it in ("right.amber", "wrong.amber", "wrong.spvasm", "wrong.spv"))
    right.write_text(script(kernel, assembly, push))
    own, driver = run(right, "oracle"), run(right, "vulkan")
    counts = Counter(run(right, "cmd:cp {in} {out}")["compared"]) + Counter([driver["status"]])
    for kind, mutant in mutants(assembly):
        if kind == "one" and counts["one changed"] == SINGLE_SWAPS:
            break
        wrong.write_text(script(kernel, mutant, push))
        output = run(wrong, "oracle").get("buffers")
        if output and output != own.get("buffers"):
            text.write_text(mutant)
            tool("spirv-as", "--target-env", "spv1.5", text, "-o", binary)
            counts[f"{kind} changed"] += 1
            counts[f"{kind} noticed"] += run(right, f"cmd:sh -c 'cp {binary} $1' {{in}} {{out}}")["status"] == "fail"
    show(kernel.name, counts, driver.get("reason") or "")
    return counts


def show(name: str, counts: Counter, note: str) -> None:
    pairs = [("values", "written"), ("every noticed", "every changed"), ("one noticed", "one changed")]
    print("|", " | ".join([name, *(f"{counts[a]} of {counts[b]}" for a, b in pairs), note]), "|", flush=True)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    kernels = [it for it in KERNELS if it.name in sys.argv[2:] or len(sys.argv) == 2]
    print("| Kernel | Values compared | Swaps throughout | Single swaps | Note |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        counts = [measure(kernel, Path(sys.argv[1]), Path(work)) for kernel in kernels]
    total = sum(counts, Counter())
    show("All", total, f"{total['pass']} pass on the driver, and {total['fail']} fail")
    changed = [it for it in counts if it["every changed"] + it["one changed"]]
    caught = sum(all(it[f"{kind} noticed"] == it[f"{kind} changed"] for kind in ("every", "one")) for it in changed)
    print(f"\nA swap changes {len(changed)} of {len(kernels)} kernels, and every such swap is noticed in {caught}.")


if __name__ == "__main__":
    main()
