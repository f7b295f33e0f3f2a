"""The CPU back end in Node, the types, and the manual's examples."""

import json
import re
import subprocess

import tensorsort as ts
from cases import camel_case, cases
from conftest import ROOT
from tensorsort._operations import OPERATIONS


def test_every_operation_gives_the_native_bits(node, write_cases):
    drawn = cases(range(60), 3000) + cases(range(60, 66), 300_000)
    assert {case["method"] for case in drawn} >= set(map(camel_case, OPERATIONS))
    write_cases(drawn)
    assert json.loads(node("node_differential.js")) == {"ran": len(drawn), "failures": []}


def test_arrays_and_errors(node):
    assert "# fail 0" in node("--test-reporter=tap", "node_arrays.js")


def test_the_version_is_the_librarys():
    assert json.loads((ROOT / "js/package.json").read_text())["version"] == ts.__version__


def test_the_types_accept_good_calls_and_refuse_bad_ones(project):
    options = "--noEmit --strict --target es2020 --module node16 --moduleResolution node16"
    subprocess.run(["tsc", *options.split(), "typed_calls.ts"], cwd=project, check=True)


def test_the_manuals_first_example_prints_what_it_says(node, project):
    code = re.findall(r"```js\n(.*?)```", (ROOT / "docs/javascript.md").read_text(), flags=re.DOTALL)[0]
    (project / "manual.js").write_text(code)
    assert node("manual.js").splitlines() == re.findall(r"console\.log.* // (.*)", code)
