"""Plots each case's speed-up against its time, from files of `python -m benchmarks --json`."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

from planish._bench.command import speedup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("times", type=Path, nargs="+")
    arguments = parser.parse_args()

    figure, axes = plt.subplots(3, 4, figsize=(11, 7.5), sharex=True, sharey=True, layout="tight")
    panels = {}
    for file in arguments.times:
        for title, rows in json.loads(file.read_text()).items():
            family, _, setting = title.partition(": ")
            if family not in panels:
                panels[family] = axes.flat[len(panels)]
                panels[family].set(title=family, xscale="log", yscale="log", ylim=(0.15, 100))
                panels[family].axhline(1, color="grey", linewidth=1)
            points = [(row["planish"] * 1e6, speedup(row)) for row in rows.values() if speedup(row)]
            panels[family].scatter(*zip(*points, strict=True), s=9, label=setting)
    for unused in axes.flat[len(panels) :]:
        unused.remove()
    axes[0, 0].legend(fontsize=7)
    figure.supxlabel("microseconds a call")
    figure.supylabel("speed-up over the fastest peer")
    figure.savefig(arguments.picture, dpi=90)


if __name__ == "__main__":
    main()
