"""The macOS branch of the build makes an arm64 Mach-O library that needs only what a Mac has."""

import os
import re
import subprocess
import sys

import pytest
from places import CHECK_DIR, HERE, MLX, ROOT, SHADERS, name_of

BUILD = CHECK_DIR / "macos"
LIBRARY = BUILD / "libplanish.dylib"
XCRUN_LOG = CHECK_DIR / "xcrun.log"
FRAMEWORKS = ["Metal", "Foundation", "CoreGraphics"]
COMPILER = HERE / "cross/macos-c++"

FRAMEWORK_STUB = """--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: /System/Library/Frameworks/{0}.framework/Versions/A/{0}
...
"""


def run(*command, **variables):
    environment = os.environ | variables
    environment["PATH"] = os.pathsep.join(
        [str(HERE / "cross"), os.path.dirname(sys.executable), os.environ["PATH"]]
    )
    environment["XCRUN_LOG"] = str(XCRUN_LOG)
    environment["MACOS_FRAMEWORKS"] = str(CHECK_DIR / "frameworks")
    environment["ZIG_GLOBAL_CACHE_DIR"] = environment["ZIG_LOCAL_CACHE_DIR"] = f"{CHECK_DIR}/zig"
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def output_of(*command, **variables):
    result = run(*command, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def configure_command(require_metallib="OFF"):
    settings = {
        "CMAKE_SYSTEM_NAME": "Darwin",
        "CMAKE_SYSTEM_PROCESSOR": "arm64",
        "CMAKE_CXX_COMPILER": COMPILER,
        "CMAKE_CXX_FLAGS_RELEASE": "-O0 -g0 -fno-sanitize=undefined -Werror",
        "CMAKE_INSTALL_NAME_TOOL": "true",
        "CMAKE_LINK_DEPENDS_USE_LINKER": "OFF",
        "BUILD_SHARED_LIBS": "ON",
        "PLANISH_METAL_CPP": MLX / "metal_cpp",
        "PLANISH_REQUIRE_METALLIB": require_metallib,
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    return ["cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", *definitions]


def build(**variables):
    """Returns the calls of xcrun that the build made."""
    for metallib in BUILD.glob("*.metallib"):
        metallib.unlink()
    output_of(*configure_command(), **variables)
    XCRUN_LOG.write_text("")
    output_of("ninja", "-C", BUILD, "--quiet", "-k0", f"-j{os.cpu_count()}", **variables)
    return [line.split() for line in XCRUN_LOG.read_text().splitlines()]


def unlisted_symbols(library):
    patterns = re.sub("#.*", "", (HERE / "cross/symbols.txt").read_text()).split()
    listed = re.compile("|".join(patterns))
    table = output_of("llvm-nm-19", "--undefined-only", "--format=darwin", library)
    symbols = re.findall(r"\(undefined\) external (\S+)", table)
    assert symbols
    return [name for name in symbols if not listed.fullmatch(name.removeprefix("_"))]


@pytest.fixture(scope="module", autouse=True)
def _frameworks():
    for name in FRAMEWORKS:
        folder = CHECK_DIR / f"frameworks/{name}.framework"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.tbd").write_text(FRAMEWORK_STUB.format(name))


def test_without_a_shader_compiler_only_source_is_embedded():
    assert build(XCRUN_NO_METAL="1") == []
    image = LIBRARY.read_bytes()
    assert b"MTLB\0\xff" not in image
    assert all(shader.read_bytes() in image for shader in SHADERS)


def test_a_build_can_insist_on_the_shader_compiler():
    result = run(*configure_command(require_metallib="ON"), XCRUN_NO_METAL="1")
    assert result.returncode != 0
    assert "downloadComponent" in result.stderr


def test_with_a_shader_compiler_each_shader_is_built_strictly_and_embedded():
    compiles = [call for call in build() if call[2] == "metal"]
    assert len(compiles) == len(SHADERS) > 0
    for call in compiles:
        assert {"-std=metal3.1", "-fno-fast-math", "-mmacosx-version-min=14.0"} <= set(call)
    image = LIBRARY.read_bytes()
    for shader in SHADERS:
        assert b"MTLB\0\xffair of " + shader.name.encode() in image, name_of(shader)


def test_shaders_have_a_target_when_the_embedding_project_names_none(tmp_path):
    command = [tmp_path if word == BUILD else word for word in configure_command()]
    output_of(*command, "-DCMAKE_OSX_DEPLOYMENT_TARGET=")
    rules = (tmp_path / "build.ninja").read_text()
    assert set(re.findall(r"-fno-fast-math -mmacosx-version-min=(\S*)", rules)) == {"14.0"}


def test_the_library_is_for_apple_silicon_and_needs_only_listed_symbols():
    build()
    headers = output_of("llvm-objdump-19", "--macho", "--private-headers", LIBRARY)
    assert "ARM64" in headers
    assert "minos 14.0" in headers
    assert all(f"{name}.framework" in headers for name in FRAMEWORKS)
    assert unlisted_symbols(LIBRARY) == []
    assert "neon" in output_of("llvm-nm-19", "--defined-only", "--demangle", LIBRARY)


def test_metal_cpp_is_not_exported():
    build()
    exported = output_of("llvm-nm-19", "--extern-only", "--defined-only", "--demangle", LIBRARY)
    assert not re.findall(r" (?:MTL|NS)::.*", exported)


@pytest.mark.parametrize("symbol", ["sched_getaffinity", "MTLCreateSomethingNew"])
def test_a_planted_symbol_is_caught(symbol, tmp_path):
    source = tmp_path / "planted.cpp"
    source.write_text(f'extern "C" int {symbol}(); int f() {{ return {symbol}(); }}')
    output_of(COMPILER, "-O1", "-c", source, "-o", tmp_path / "planted.o")
    assert unlisted_symbols(tmp_path / "planted.o") == [f"_{symbol}"]


def test_a_planted_linux_header_is_caught(tmp_path):
    source = tmp_path / "planted.cpp"
    source.write_text("#include <sys/epoll.h>")
    assert "file not found" in run(COMPILER, "-c", source, "-o", tmp_path / "planted.o").stderr
