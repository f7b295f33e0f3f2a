"""Compile every kernel variant to one language, and write the C++ table that holds them.

The compiler is the library in Slang's `slangpy` package, called through its C interface: the package's Python
side compiles only for a GPU that it has opened.
"""

import argparse
import ctypes
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from pack import table
from variants import Variant, variants

KERNELS = Path(__file__).resolve().parent
TARGETS = {"spirv": "-target spirv -profile spirv_1_3", "wgsl": "-target wgsl", "msl": "-target metal"}
SUFFIXES = {"spirv": ".spv", "wgsl": ".wgsl", "msl": ".metal"}
# Slang warns that subgroups need more than the profile, and that shared memory starts undefined.
QUIET = "-Wno-41012 -Wno-41017"
ENABLE_SUBGROUPS = b"enable subgroups;\n"
SPECIALIZATION_WORDS = 2  # As in ts_dispatch.


@cache
def _compiler() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    package = find_spec("slangpy")
    if package is None or package.origin is None:
        sys.exit("The shaders need Slang: pip install slangpy")
    # Older drivers and validation layers refuse a module that names Slang as its source language.
    os.environ["SLANG_USE_SPV_SOURCE_LANGUAGE_UNKNOWN"] = "1"
    name = "slang-compiler.dll" if sys.platform == "win32" else "libslang-compiler*"
    slang = ctypes.CDLL(str(next(Path(package.origin).parent.glob(name))))
    for function in (slang.spCreateSession, slang.spCreateCompileRequest, slang.spGetEntryPointCode):
        function.restype = ctypes.c_void_p
    slang.spGetDiagnosticOutput.restype = ctypes.c_char_p
    return slang, ctypes.c_void_p(slang.spCreateSession(None))


def _missing_overrides(code: bytes) -> bytes:
    """Slang drops a constant that a kernel does not read, and WebGPU refuses a value for one that is gone."""
    missing = [number for number in range(SPECIALIZATION_WORDS) if b"@id(%d)" % number not in code]
    return b"".join(b"@id(%d) override unread_%d : u32 = 0;\n" % (number, number) for number in missing)


@cache
def _last_change(source: Path) -> float:
    """Return when a file, or any that it includes, was last written."""
    included = re.findall(r'^#include "(.+?)"', source.read_text(), flags=re.MULTILINE)
    paths = [(source.parent if name.startswith("..") else KERNELS) / name for name in included]
    return max([source.stat().st_mtime, *map(_last_change, paths)])


def _compile(directory: Path, language: str, variant: Variant) -> Path:
    path = directory / f"{variant.name}{SUFFIXES[language]}"
    sources = [KERNELS / f"{variant.source}.slang", KERNELS / "compile.py", KERNELS / "variants.py"]
    if path.exists() and path.stat().st_mtime > max(map(_last_change, sources)):
        return path
    slang, session = _compiler()
    macros = variant.macros() | {
        "WGSL": int(language == "wgsl"),
        "EXCLUSIVE_BINDINGS": int(language != "spirv"),
    }
    words = [str(sources[0]), f"-I{KERNELS}", *(f"-D{name}={value}" for name, value in macros.items())]
    words += [*f"-entry run {TARGETS[language]} {QUIET} -line-directive-mode none -o".split(), str(path)]
    arguments = (ctypes.c_char_p * len(words))(*map(os.fsencode, words))
    request = ctypes.c_void_p(slang.spCreateCompileRequest(session))
    failed = slang.spProcessCommandLineArguments(request, arguments, len(words)) or slang.spCompile(request)
    if messages := slang.spGetDiagnosticOutput(request).decode():
        print(f"{variant.name}:\n{messages}", file=sys.stderr)
    if failed:
        raise RuntimeError(f"{variant.name} does not compile to {language}")
    size = ctypes.c_size_t()
    code = ctypes.string_at(slang.spGetEntryPointCode(request, 0, ctypes.byref(size)), size.value)
    slang.spDestroyCompileRequest(request)
    if language != "spirv":
        code = b"\n".join(line.strip() for line in code.splitlines() if line.strip(b" ;")) + b"\n"
    # Slang asks for the extension only where it emits a subgroup call itself.
    if language == "wgsl" and variant.subgroups and not code.startswith(ENABLE_SUBGROUPS):
        code = ENABLE_SUBGROUPS + code
    if language == "wgsl":
        code += _missing_overrides(code)
    path.write_bytes(code)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=TARGETS)
    parser.add_argument("directory", type=Path)
    parser.add_argument(
        "--table", type=Path, help="where to write it; by default, kernels.cpp in the directory"
    )
    parser.add_argument(
        "--no-subgroups", action="store_true", help="leave out the kernels that use subgroups"
    )
    arguments = parser.parse_args()
    directory = arguments.directory.resolve()
    directory.mkdir(parents=True, exist_ok=True)
    chosen = list(variants(arguments.language))
    for path in directory.glob(f"*{SUFFIXES[arguments.language]}"):
        if all(path.stem != variant.name for variant in chosen):
            path.unlink()
    chosen = [variant for variant in chosen if not (arguments.no_subgroups and variant.subgroups)]
    with ProcessPoolExecutor() as pool:
        paths = list(pool.map(partial(_compile, directory, arguments.language), chosen))
    compiled = {variant: path.read_bytes() for variant, path in zip(chosen, paths, strict=True)}
    (arguments.table or directory / "kernels.cpp").write_text(table(arguments.language, compiled))


if __name__ == "__main__":
    main()
