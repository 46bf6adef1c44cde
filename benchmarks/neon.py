"""Counts the FFT's NEON instructions and spills under QEMU, as Clang builds them.

It needs the packages that `make check-metal` installs. These are counts, and no timings.
"""

import argparse
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

CASES = [(64, 16), (32, 64), (8, 400), (8, 1024), (1, 1024), (1, 4096), (4, 1009), (1, 48000)]
SETTINGS = {
    "PLANISH_TESTS": "ON",
    "CMAKE_SYSTEM_NAME": "Linux",
    "CMAKE_SYSTEM_PROCESSOR": "aarch64",
    "CMAKE_CXX_COMPILER": "clang++-19",
    "CMAKE_CXX_COMPILER_TARGET": "aarch64-linux-gnu",
    "CMAKE_CXX_FLAGS": "-mcpu=apple-m1",
}
KINDS = {
    "instructions": r"",
    "arithmetic": r"f(add|sub|mul|mla|mls|neg) +v",
    "spills and reloads": r"(ld|st)u?[rp] +q\d+, (q\d+, )?\[(sp|x29)",
}


def count(program: Path, *arguments: int) -> Counter:
    """The instructions of each kind in one run. QEMU lists each block once, then each use of it."""
    with tempfile.NamedTemporaryFile("r") as log:
        qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-d", "in_asm,exec,nochain"]
        subprocess.run([*qemu, "-D", log.name, program, *map(str, arguments)], check=True)
        blocks, total, block = {}, Counter(), None
        for line in log:
            if line.startswith("IN:"):
                block = None
            elif line.startswith("0x"):
                if block is None:
                    block = blocks[int(line.split(":")[0], 16)] = Counter()
                block.update(kind for kind, pattern in KINDS.items() if re.search(pattern, line))
            elif line.startswith("Trace"):
                total.update(blocks[int(line.split("/")[1], 16)])
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build/neon", metavar="FOLDER")
    folder = parser.parse_args().build
    settings = [f"-D{name}={value}" for name, value in SETTINGS.items()]
    subprocess.run(["cmake", "-G", "Ninja", "-B", folder, *settings], check=True)
    subprocess.run(["cmake", "--build", folder, "--target", "bench_repeat_fft"], check=True)
    print("| for each point |", " | ".join(KINDS), "|\n|---|---|---|---|")
    for lines, n in CASES:
        # The first call also plans.
        before, after = (count(folder / "bench_repeat_fft", lines, n, times) for times in (1, 2))
        cells = (f"{(after[kind] - before[kind]) / (lines * n):.1f}" for kind in KINDS)
        print(f"| {lines}x{n} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
