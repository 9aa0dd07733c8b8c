"""Class folders to practise on, made from the shipped sample, with realistic mess planted."""

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from tfhpc import data
from tfhpc.errors import UserError

# Folder name: (Fashion-MNIST label, images). Shirts are scarce, and look like pullovers.
CLASSES = {"bag": (8, 60), "pullover": (2, 100), "shirt": (6, 27), "trainer": (7, 60)}


def make(target: Path) -> Path:
    """Write the practice folder at `target`, which must not exist yet."""
    if target.exists():
        raise UserError(f"{target} exists already. Choose another name, or delete it first.")
    (images, labels), _ = data.load()
    for name, (label, count) in CLASSES.items():
        (target / name).mkdir(parents=True)
        for number, pixels in enumerate(images[labels == label][:count]):
            picture = Image.fromarray(pixels[..., 0]).resize((84, 84), Image.Resampling.BICUBIC)
            picture.save(target / name / f"{name}_{number:03}.jpg", quality=92)
    _vary_formats(target)
    _plant_faults(target)
    return target


def _take(path: Path) -> Image.Image:
    """Delete a file and return its picture, which will be saved in another way."""
    with Image.open(path) as image:
        picture = image.copy()
    path.unlink()
    return picture


def _vary_formats(top: Path) -> None:
    """Save some good images in ways that a careless reader would lose or distort."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # as a phone that is held upright stores a photograph
    sideways = _take(top / "trainer/trainer_000.jpg").transpose(Image.Transpose.ROTATE_90)
    sideways.save(top / "trainer/IMG_2041.JPG", exif=exif, quality=92)

    deep = np.asarray(_take(top / "shirt/shirt_000.jpg")).astype(np.uint16) * 257
    Image.fromarray(deep).save(top / "shirt/scan 16-bit.tif")

    cut_out = _take(top / "bag/bag_000.jpg")
    opacity = cut_out.point(lambda value: 255 if value > 24 else 0)
    Image.merge("LA", (cut_out, opacity)).convert("RGBA").save(top / "bag/cut-out.png")
    _take(top / "bag/bag_001.jpg").save(top / "bag/sac à main.webp")


def _plant_faults(top: Path) -> None:
    """Add damaged files, copies, wrong labels, and the files that other programs leave behind."""
    whole = (top / "pullover/pullover_000.jpg").read_bytes()
    (top / "pullover/pullover_000.jpg").write_bytes(whole[: len(whole) // 2])
    (top / "bag/bag_002.jpg").write_bytes(b"")
    (top / "shirt/notes.txt").write_text("Ask for more shirts.\n")
    for number in range(1, 7):
        original = top / f"pullover/pullover_{number:03}.jpg"
        shutil.copy(original, original.with_stem(f"{original.stem} copy"))
    shutil.copy(top / "shirt/shirt_001.jpg", top / "pullover/unsure.jpg")
    for new, old in enumerate((10, 11, 14, 23), start=100):  # only mistakes will reveal these
        (top / f"trainer/trainer_{old:03}.jpg").rename(top / f"bag/bag_{new}.jpg")

    (top / "bag/.ipynb_checkpoints").mkdir()
    shutil.copy(top / "bag/bag_003.jpg", top / "bag/.ipynb_checkpoints/bag_003-checkpoint.jpg")
    (top / "__MACOSX/bag").mkdir(parents=True)
    for leftover in (".DS_Store", "trainer/Thumbs.db", "__MACOSX/bag/._bag_003.jpg"):
        (top / leftover).write_bytes(bytes(64))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tfhpc.data.practice", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    args = parser.parse_args()
    try:
        make(args.folder)
    except (UserError, OSError) as error:
        sys.exit(str(error))
    print(f"Made {args.folder}")


if __name__ == "__main__":
    main()
