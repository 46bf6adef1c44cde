"""The README and the pages under docs/, and their code blocks."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(?P<language>\w*)\n(?P<code>.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    """Yields the code of each, after enough blank lines that errors give the page's numbers."""
    text = page.read_text()
    for block in BLOCK.finditer(text):
        if block["language"] == language:
            yield "\n" * text.count("\n", 0, block.start("code")) + block["code"]


def pages_with(language):
    return [page for page in PAGES if any(blocks(page, language))]


def path_named_by(code):
    """A C++ block is either a program, or a file of the library that its first line names."""
    match = re.match(r"\s*// (\S+/\S+)\n", code)
    return match and match[1]
