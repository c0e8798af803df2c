#!/usr/bin/env python3
"""Prints the pairs of SPIR-V ops that an optimiser's rewrite rules match, for `scripts/bench gaps`.

Usage: pairs.py nir_opt_algebraic.py > mesa.pairs
       pairs.py folding_rules.cpp > spirv-opt.pairs

Mesa's rules are read exactly, less those on ops that SPIR-V lacks. spirv-opt's are code, so each
arithmetic opcode that a rule names is taken to be an operand of each opcode that the rule is for.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

NIR: dict[str, str] = dict(
    pair.split("=")
    for pair in """
    iadd=IAdd isub=ISub imul=IMul ineg=SNegate udiv=UDiv idiv=SDiv umod=UMod imod=SMod irem=SRem iabs=SAbs isign=SSign
    imin=SMin imax=SMax umin=UMin umax=UMax iand=BitwiseAnd ior=BitwiseOr ixor=BitwiseXor inot=Not ishl=ShiftLeftLogical
    ishr=ShiftRightArithmetic ushr=ShiftRightLogical ieq=IEqual ine=INotEqual ilt=SLessThan ige=SGreaterThanEqual
    ult=ULessThan uge=UGreaterThanEqual bcsel=Select fadd=FAdd fsub=FSub fmul=FMul fdiv=FDiv fneg=FNegate fabs=FAbs
    fsign=FSign fmin=FMin fmax=FMax fsat=FClamp ffma=Fma flrp=FMix fsqrt=Sqrt frsq=InverseSqrt frcp=FDiv fexp2=Exp2
    flog2=Log2 fpow=Pow fsin=Sin fcos=Cos ffloor=Floor fceil=Ceil ftrunc=Trunc ffract=Fract fround_even=RoundEven
    fmod=FMod frem=FRem flt=FOrdLessThan fge=FOrdGreaterThanEqual feq=FOrdEqual fne=FUnordNotEqual fneu=FUnordNotEqual
    f2i32=ConvertFToS f2u32=ConvertFToU i2f32=ConvertSToF u2f32=ConvertUToF f2f16=FConvert f2f32=FConvert f2f64=FConvert
    b2i=Select b2i32=Select b2f=Select b2f32=Select bit_count=BitCount bitfield_reverse=BitReverse find_lsb=FindILsb
    ufind_msb=FindUMsb ifind_msb=FindSMsb
    """.split()
)
# NIR has one op for bits and for booleans.
LOGICAL: dict[str, str] = {
    "BitwiseAnd": "LogicalAnd",
    "BitwiseOr": "LogicalOr",
    "BitwiseXor": "LogicalNotEqual",
    "Not": "LogicalNot",
    "IEqual": "LogicalEqual",
    "INotEqual": "LogicalNotEqual",
}
KINDS: list[str] = ["FNegate FAdd FSub FMul FDiv", "SNegate IAdd ISub IMul SDiv UDiv BitwiseAnd BitwiseOr BitwiseXor"]


def head(node: ast.expr) -> str | None:
    """The SPIR-V op of a pattern, without its marks for exactness, width and conditions."""
    if isinstance(node, ast.Tuple) and node.elts and isinstance(node.elts[0], ast.Constant):
        return NIR.get(re.split(r"[@(]", str(node.elts[0].value).lstrip("~!"))[0])
    return None


def is_boolean(node: ast.expr) -> bool:
    op = head(node) or ""
    is_logic = op in LOGICAL and isinstance(node, ast.Tuple) and any(map(is_boolean, node.elts[1:]))
    return is_logic or "Than" in op or op.endswith("Equal")


def name(node: ast.Tuple) -> str | None:
    op = head(node)
    return LOGICAL[op] if op in LOGICAL and any(map(is_boolean, node.elts[1:])) else op


def of_mesa(text: str) -> Iterator[tuple[str, str]]:
    for rule in ast.walk(ast.parse(text)):
        if isinstance(rule, ast.Tuple) and rule.elts and head(rule.elts[0]):
            for outer in ast.walk(rule.elts[0]):
                if isinstance(outer, ast.Tuple) and (own := name(outer)):
                    inner = (name(it) for it in outer.elts[1:] if isinstance(it, ast.Tuple))
                    yield from ((own, it) for it in inner if it)


def of_spirv_opt(text: str) -> Iterator[tuple[str, str]]:
    bodies = dict(re.findall(r"^FoldingRule (\w+)\(\w*.*?\) \{\n(.*?)^\}", text, re.M | re.S))
    for outer, rule in re.findall(r"rules_\[spv::Op::Op(\w+)\]\.push_back\(\s*(\w+)", text):
        for kind in (it.split() for it in KINDS if outer in it.split()):
            named = re.findall(r"spv::Op::Op(\w+)", bodies.get(rule, ""))
            yield from ((outer, inner) for inner in named if inner in kind)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    pairs = (of_mesa if path.suffix == ".py" else of_spirv_opt)(path.read_text())
    print("\n".join(sorted({f"{outer}({inner})" for outer, inner in pairs})))
