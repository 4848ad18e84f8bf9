"""The examples in the README, the docs and the docstrings run, and the links between pages hold."""

import doctest
import importlib
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"(<!-- not run: .*-->\n+)?```(python|sh)\n((?s:.*?))```(?:\s*```text\n((?s:.*?))```)?")
PACKAGES = [
    "",
    ".connectors",
    ".connectors.kafka",
    ".connectors.mqtt",
    ".console",
    ".report",
    ".simulations",
    ".simulations.baselines",
]
PUBLIC = [
    public
    for module in (importlib.import_module(f"streamgl{package}") for package in PACKAGES)
    for public in (getattr(module, name) for name in module.__all__)
    if inspect.isfunction(public) or (inspect.isclass(public) and not issubclass(public, Exception))
]
SOURCES = [
    path for folder in ("streamgl", "connectors", "simulations") for path in (ROOT / folder).rglob("*.py")
]


def examples(page, language="python"):
    found = EXAMPLE.findall(page.read_text())
    return [(code, shown) for skipped, kind, code, shown in found if kind == language and not skipped]


def assert_prints(code, shown, printed):
    assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), f"{code}\n{printed}"


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
@pytest.mark.slow
def test_a_pages_examples_run_in_order_and_print_what_it_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for code, shown in examples(page):
        exec(compile(code, str(page), "exec"), names)
        assert_prints(code, shown, capsys.readouterr().out)
    assert any(getattr(value, "__module__", "").startswith("streamgl") for value in names.values())


@pytest.mark.slow
def test_the_tutorials_commands_run_in_order_and_print_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for code, shown in examples(ROOT / "docs/tutorial.md", "sh"):
        printed = subprocess.check_output(["sh", "-ec", code], cwd=tmp_path, text=True)
        assert_prints(code, shown or "...", printed)
    truth = map(json.loads, (tmp_path / "readings.truth.jsonl").read_text().splitlines())
    (bias,) = (fault for fault in truth if fault.get("kind") == "bias")
    under_alarm = slice(bias["start"] + 12, bias["start"] + bias["length"])
    assert pd.read_csv(tmp_path / "clean.csv").s08_filled[under_alarm].all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize(
    "path", sorted(path for path in SOURCES if ">>> " in path.read_text()), ids=lambda p: p.name
)
def test_docstring_examples(path):
    parts = [
        part for part in path.relative_to(ROOT).with_suffix("").parts if part not in ("streamgl", "__init__")
    ]
    results = doctest.testmod(importlib.import_module(".".join(["streamgl", *parts])))
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_what_is_public_documents_its_arguments_and_has_an_example(public):
    arguments = {name for name in inspect.signature(public).parameters if not name.startswith("_")}
    prose, _, example = public.__doc__.partition(">>> ")
    assert not arguments - set(re.findall(r"\w+", prose))
    assert example
