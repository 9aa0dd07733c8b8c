"""Where the lesson's files are: in a clone, or inside the installed package."""

from pathlib import Path

_PACKAGED = Path(__file__).parent / "_lesson"
IS_CHECKOUT = not _PACKAGED.is_dir()
ROOT = Path(__file__).resolve().parents[2] if IS_CHECKOUT else _PACKAGED
IS_LIGHT = not (ROOT / "episodes").is_dir()  # see light/README.md
