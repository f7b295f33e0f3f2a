"""The samples in the manual. Rust's run as the crate's own documentation tests."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorsort as ts
from safetensors.numpy import save_file
from tensorsort import cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def samples(language):
    return {
        f"{page.stem}-{number}.{language}": sample
        for page in PAGES
        for number, sample in enumerate(
            re.findall(f"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
        )
    }


COMMANDS = [
    line for text in samples("sh").values() for line in re.findall(r"^tensorsort ([^#\n]*)", text, re.M)
]


def require_backends(names):
    if not set(names) <= set(ts.backends()):
        pytest.skip("its back end cannot run here")


@pytest.mark.parametrize("sample", samples("python").values(), ids=samples("python"))
def test_a_python_sample_runs(sample):
    require_backends(re.findall(r'backend="(\w+)"', sample))
    exec(sample, {"np": np, "ts": ts})


def test_the_c_and_cpp_samples_run_when_built_as_the_cmake_sample_says(prefix, tmp_path):
    """One without a `main` needs a GPU, and is only built."""
    sources = samples("c") | samples("cpp")
    (usage,) = samples("cmake").values()
    project = (
        "cmake_minimum_required(VERSION 3.22)\nproject(samples C CXX)\nadd_compile_options(-Wall -Werror)\n"
    )
    programs = {name: f"app{number}" for number, name in enumerate(sources) if "int main" in sources[name]}
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
        target = programs.get(name, f"part-{name}")
        project += f"add_{'executable' if name in programs else 'library'}({target} {name})\n"
        project += usage.replace("(app ", f"({target} ")
    (tmp_path / "CMakeLists.txt").write_text(project)
    subprocess.run(["cmake", ".", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}"], cwd=tmp_path, check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)

    assert len(programs) >= 2
    for program in programs.values():
        subprocess.run(tmp_path / program, check=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_runs(command, tmp_path, monkeypatch):
    require_backends(re.findall(r"--backend (\w+)", command))
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).random((3, 60), np.float32)
    np.save("scores.npy", x)
    np.save("huge.npy", x)
    np.save("latencies.npy", x)
    np.savez("run.npz", logits=x, other=x)
    save_file({"transformer.wte.weight": x}, "model.safetensors")
    arguments = shlex.split(command)
    # The whole scoreboard would take minutes.
    one_row = ["--only", "cpu-call"] if arguments == ["bench"] else []

    assert cli.main(arguments + one_row) == 0
    for name in re.findall(r"(?:-o|--values) (\S+)", command):
        assert len(np.load(name)) == len(x)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], link
