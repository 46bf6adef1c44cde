"""The #includes between folders run one way, as docs/architecture.md draws them."""

import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
INCLUDE_PATH = ["csrc/include", "csrc", "metal"]

# What a folder may include besides itself, as the starts of paths.
FOUNDATION = ("csrc/core/", "csrc/include/")
ALLOWED = {
    "csrc/bindings/": ("csrc/graph/", "csrc/ops/", *FOUNDATION),
    "csrc/graph/": ("csrc/ops/", *FOUNDATION),
    "csrc/ops/": ("csrc/cpu/", "csrc/gpu/", "csrc/drivers/", "metal/common/", *FOUNDATION),
    "csrc/cpu/": ("metal/common/", *FOUNDATION),
    "csrc/gpu/": ("csrc/drivers/driver.h", "metal/", *FOUNDATION),
    "csrc/drivers/": FOUNDATION,
    "csrc/core/": ("csrc/include/", "metal/common/"),
    "csrc/include/": (),
    "metal/common/": (),
    "metal/": (),
}


def includes():
    """Yields each file and a file that it includes, as paths from the root."""
    for file in [*ROOT.glob("csrc/**/*.*"), *ROOT.glob("metal/**/*.*")]:
        for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            (folder,) = [folder for folder in INCLUDE_PATH if (ROOT / folder / name).exists()]
            yield str(file.relative_to(ROOT)), f"{folder}/{name}"


def test_a_folder_includes_only_what_lies_under_it():
    def is_allowed(file, included):
        folder = next(folder for folder in ALLOWED if file.startswith(folder))
        return included.startswith((folder, *ALLOWED[folder]))

    assert [pair for pair in includes() if not is_allowed(*pair)] == []


def test_no_folders_include_each_other():
    def family(path):
        return Path(*Path(path).parent.parts[:3])

    graph = graphlib.TopologicalSorter()
    for file, included in includes():
        if family(file) != family(included):
            graph.add(family(file), family(included))
    assert Path("csrc/cpu/fft") in list(graph.static_order())  # which raises if there is a cycle
