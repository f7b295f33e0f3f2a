import re
from pathlib import Path

import numpy as np
import pytest
import tensorsort as ts

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SAMPLES = {
    f"{page.stem}-{number}": sample
    for page in PAGES
    for number, sample in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))
}


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
def test_a_python_sample_runs(sample):
    if "backend=" in sample and not set(re.findall(r'backend="(\w+)"', sample)) <= set(ts.backends()):
        pytest.skip("its back end cannot run here")
    exec(sample, {"np": np, "ts": ts})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], link
