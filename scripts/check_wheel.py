"""Fail if the installed package loads a library that not every Linux has, or lacks one of its parts."""

import re
import subprocess
import sys
from pathlib import Path

import tensorsort
from tensorsort_bench import build_peers

ALLOWED = re.compile(r"linux-vdso|ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")


def main() -> None:
    package = Path(tensorsort.__file__).resolve().parent
    # HIP's back end needs the machine's own ROCm.
    libraries = [path for path in package.glob("*.so") if "_hip" not in path.name]
    lines = subprocess.run(
        ["ldd", *libraries], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    outside = [line for line in lines if str(package) not in line and not ALLOWED.search(line)]
    if outside:
        sys.exit("The wheel is not self-contained:\n" + "\n".join(outside))
    if not hasattr(tensorsort._native, "xla_handlers"):
        sys.exit("The wheel lacks JAX's handlers.")
    if not build_peers.SOURCE.exists() or any("peers" in path.name for path in libraries):
        sys.exit("The wheel must have the source of the benchmark's CUDA peers, and no build of them.")
    print(f"The wheel's {len(libraries)} libraries need nothing from outside.")


if __name__ == "__main__":
    main()
