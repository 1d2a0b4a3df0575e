"""The docs' examples run, and their links and tables agree with the code."""

import re
import shutil
import sys
from types import SimpleNamespace

import pytest

from ld_keras.data.readers.manifest import Manifest
from ld_keras.data.simulator.streets import SimulatedFrame
from ld_keras.recipes.schema import Recipe
from tests.pi_runtime.devices import FakePicamera2
from tests.support import FIXTURES, ROOT, save

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs_and_prints_a_number(code, tiny_model, streets, monkeypatch, capsys):
    save("model.tflite", tiny_model.read_bytes())
    save("street.png", SimulatedFrame(9).load().rgb)
    save("camera.yaml", "width: 620\nheight: 188\nK: [360, 0, 310, 0, 360, 94, 0, 0, 1]\nD: []")
    shutil.copytree(streets, "kitti")
    shutil.copytree(FIXTURES / "format1" / "ensemble", "runs/my-ensemble")
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=FakePicamera2))
    exec(code, {})
    printed = capsys.readouterr().out
    assert re.search(r"\d", printed) and "nan" not in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]+)(?:#([^)]+))?\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(("settings", "page"), [(Recipe, "training.md"), (Manifest, "data.md")])
def test_every_key_is_documented(settings, page):
    text = (ROOT / "docs" / page).read_text()
    assert {key for key in settings.model_fields if f"`{key}`" not in text} == {"format_version"}
