"""Builds examples/cpp and the programs in the docs as a user would, outside the tree."""

import shutil
import subprocess

from pages import PAGES, ROOT, blocks, path_named_by


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cmake_build(source, build, **settings):
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    output_of("cmake", "-S", source, "-B", build, "-G", "Ninja", *definitions)
    output_of("cmake", "--build", build)


def build_and_run_example(folder, **settings):
    source = shutil.copytree(ROOT / "examples/cpp", folder / "source")
    cmake_build(source, folder / "build", **settings)
    assert output_of(folder / "build/embed").endswith("All right.\n")


def build_and_run_programs_of_docs(folder, **settings):
    """Each takes its turn as main.cpp of the project that docs/embedding.md shows."""
    (project,) = blocks(ROOT / "docs/embedding.md", "cmake")
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(project)
    programs = [code for page in PAGES for code in blocks(page, "cpp") if not path_named_by(code)]
    assert programs
    for code in programs:
        (folder / "main.cpp").write_text(code)
        cmake_build(folder, folder / "build", **settings)
        output_of(folder / "build/app")


def exported_symbols(library):
    table = output_of("nm", "--dynamic", "--defined-only", "--demangle", library)
    return sorted(line.split(maxsplit=2)[2] for line in table.splitlines())
