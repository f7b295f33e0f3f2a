"""The packed JavaScript package, installed outside the checkout. `scripts/javascript test` packs it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A folder with the package in node_modules, and the tests' own scripts."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text('{"type": "module"}')
    packed = max((ROOT / "build/js").glob("tensorsort-*.tgz"), key=lambda path: path.stat().st_mtime)
    subprocess.run(["npm", "install", "--offline", "--no-audit", "--no-fund", packed], cwd=folder, check=True)
    shutil.copytree(Path(__file__).parent / "scripts", folder, dirs_exist_ok=True)
    # The page finds the package's files one folder up.
    shutil.copytree(ROOT / "js/demo", folder / "node_modules/tensorsort/demo")
    return folder


@pytest.fixture
def node(project):
    def run(*arguments):
        done = subprocess.run(["node", *arguments], cwd=project, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def write_cases(project):
    return lambda cases: (project / "cases.json").write_text(json.dumps(cases))
