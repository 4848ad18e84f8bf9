"""The examples in the README, the docs and the docstrings run, and the links between pages hold."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"(<!-- not run: .*-->\n+)?```python\n((?s:.*?))```")
SOURCES = [
    path for folder in ("streamgl", "connectors", "simulations") for path in (ROOT / folder).rglob("*.py")
]


def examples(page):
    return [code for skipped, code in EXAMPLE.findall(page.read_text()) if not skipped]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for code in examples(page):
        exec(compile(code, str(page), "exec"), names)
    assert any(getattr(value, "__module__", "").startswith("streamgl") for value in names.values())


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
