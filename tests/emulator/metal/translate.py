"""Wrap the minified MSL for a C++ compiler. Only address spaces, attributes and literals change."""

import re
import sys
from pathlib import Path

from minify import Minifier

MINIFIER = Minifier("msl")

REWRITES = [
    (r"^#include .*|^using namespace metal;", ""),
    (r"^constant uint (\w+) \[\[function_constant\((\d)\)\]\];", r"uint& \1 = bound.function_constants[\2];"),
    (r"^constant uint (\w+) = is_function_constant_defined\((\w+)\) \? \2 : 0U;", r"uint& \1 = \2;"),
    (r"(^|(?<=[;{}]))threadgroup ", "static "),
    (r"\b\d+\.\d+(e[+-]\d+)?\b", r"\g<0>f"),  # MSL has no doubles.
    (r"\buint device\*", "DevicePointer "),
    (r"\[\[.*?\]\]|\b(constant|device|thread|threadgroup)\b", ""),
]
ARGUMENTS = {
    "threadgroup_position_in_grid": "{ts::emulator::running.block, 0, 0}",
    "thread_position_in_threadgroup": "{uint(ts::emulator::running.thread), 0, 0}",
    "threads_per_simdgroup": "bound.lanes",
    **{f"buffer({number})": f"{{&bound.buffers[{number}]}}" for number in range(5)},
}


def translate(path: Path) -> str:
    source = MINIFIER(path.read_text())
    entry = next(line for line in source.splitlines() if line.startswith("[[kernel]]"))
    constants = re.findall(r"(\w+) constant\*", entry)[0]
    known = ARGUMENTS | {"buffer(5)": f"static_cast<{constants}*>(bound.constants)"}
    arguments = ", ".join(known[attribute] for attribute in re.findall(r"\w \[\[(.*?)\]\]", entry))
    for pattern, replacement in REWRITES:
        source = re.sub(pattern, replacement, source, flags=re.MULTILINE)
    adds = f'const bool added = add_kernel({{"{path.stem}", [] {{ run({arguments}); }}}});'
    return f"namespace metal::{path.stem} {{ namespace {{\n{source}\n{adds}\n}} }}\n"


def main() -> None:
    directory, *outputs = map(Path, sys.argv[1:])
    kernels = sorted(directory.glob("*.metal"))
    for number, output in enumerate(outputs):
        parts = map(translate, kernels[number :: len(outputs)])
        output.write_text('#include "emulator/metal/metal_stdlib.h"\n' + "".join(parts))


if __name__ == "__main__":
    main()
