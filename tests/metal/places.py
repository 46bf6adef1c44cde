"""Where `make check-metal` keeps things."""

import os
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CHECK_DIR = Path(os.environ["CHECK_DIR"])
BUILD = Path(os.environ["BUILD"])
MLX = CHECK_DIR / "mlx/mlx/include"
SHADERS = sorted((ROOT / "metal").rglob("*.metal"))


def name_of(shader):
    return str(shader.relative_to(ROOT / "metal").with_suffix(""))
