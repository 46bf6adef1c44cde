"""Runs the Python blocks of each page, in order, in one namespace, and checks the pages."""

import inspect
import re

import pytest

import planish
from pages import BLOCK, PAGES, ROOT, blocks, name_of, pages_with, path_named_by


@pytest.mark.parametrize("page", pages_with("python"), ids=name_of)
def test_the_examples_run(page, tmp_path, monkeypatch):
    if page.stem in ("onnx", "torch"):
        pytest.importorskip(page.stem, reason=f"no {page.stem}: run make test-adapters")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for code in blocks(page, "python"):
        exec(compile(code, page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_block_is_one_that_a_test_runs(page):
    """embedding.py builds the C++ programs, and check_docs.py runs the commands."""
    languages = {block["language"] for block in BLOCK.finditer(page.read_text())}
    assert languages <= {"python", "cpp", "sh", "text"} or page.name == "embedding.md"
    assert languages <= {"python", "cpp", "sh", "text", "cmake"}
    assert "sh" in languages or not any(map(path_named_by, blocks(page, "cpp")))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", BLOCK.sub("", page.read_text())):
        assert (page.parent / target).exists(), target


def public_names():
    """Yields the module and name of everything public."""
    for name in planish.__all__:
        if inspect.ismodule(module := getattr(planish, name)):
            yield from ((module.__name__, inner) for inner in module.__all__)
        else:
            yield "planish", name


def test_the_reference_lists_exactly_the_public_names():
    listed = set()
    for section in (ROOT / "docs/api.md").read_text().split("\n## ")[1:]:
        if module := re.match(r"`([\w.]+)`", section):
            first_cells = "".join(re.findall(r"^\|[^|]*", section, re.MULTILINE))
            listed |= {(module[1], name) for name in re.findall(r"`(\w+)", first_cells)}
    assert listed == set(public_names())
