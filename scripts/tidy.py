"""Run clang-tidy on every translation unit of a build.

clang cannot read nvcc's commands, so kernels are checked as the emulator compiles them, and the GPU runtime
as HIP. That leaves out what is CUDA's alone: its lane header, the benchmark's peers and the CUDA examples.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RUNTIME = ROOT / "src/backend/gpu/runtime/runtime.cu"


def commands(build: Path) -> dict[str, dict[str, str]]:
    tracked = subprocess.run(["git", "ls-files"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    ours = {str(ROOT / name) for name in tracked.splitlines()}
    entries = json.loads((build / "compile_commands.json").read_text())
    chosen = {e["file"]: e for e in entries if e["file"] in ours and "nvcc" not in e["command"].split()[0]}
    if shutil.which("hipcc"):
        flags = f"-x hip --cuda-host-only -nogpulib --rocm-path=/usr -std=c++20 -I{ROOT}/include -I{ROOT}/src"
        chosen[str(RUNTIME)] = {
            "directory": str(ROOT),
            "file": str(RUNTIME),
            "command": f"clang++ {flags} -c {RUNTIME}",
        }
    return chosen


def main() -> int:
    chosen = commands(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as database:
        Path(database, "compile_commands.json").write_text(json.dumps(list(chosen.values())))

        def check(file: str) -> bool:
            done = subprocess.run(
                ["clang-tidy", "--quiet", "-p", database, file], capture_output=True, text=True
            )
            if done.returncode != 0:
                print(done.stdout, done.stderr, flush=True)
            return done.returncode == 0

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            clean = list(pool.map(check, chosen))
    print(f"clang-tidy: {sum(clean)} of {len(clean)} files are clean")
    return 0 if clean and all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
