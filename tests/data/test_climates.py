"""The research project's tiles."""

import csv

import numpy as np
from PIL import Image

from tfhpc.cli import main
from tfhpc.data import climates
from tfhpc.data.climates import earth


def test_known_places_have_their_climates():
    labels = np.load(climates.folder() / "labels.npy")
    places = np.load(climates.folder() / "places.npy")
    names = (climates.folder() / "classes.txt").read_text().split()
    known = {"desert": (25, 10), "rainforest": (-3, -65), "ice": (75, -40), "subarctic": (62, 105)}
    for name, place in known.items():
        assert names[labels[np.abs(places - place).sum(axis=1).argmin()]] == name


def test_the_arrays_the_files_and_the_table_hold_the_same_tiles():
    folder = climates.folder()
    images, labels, regions = (
        np.load(folder / f"{n}.npy") for n in ("images", "labels", "regions")
    )
    paths = sorted(folder.glob("tiles/*/*/*.png"))
    assert len(paths) == len(images) == 10_997
    names = sorted(path.name for path in (folder / "tiles").iterdir())
    for path in paths[::97]:
        row = int(path.stem)
        assert path.parts[-3:-1] == (names[labels[row]], f"region-{regions[row]:03}")
        np.testing.assert_array_equal(Image.open(path), images[row])
    with (folder / "regions.csv").open() as file:
        counts = [int(row["tiles"]) for row in csv.DictReader(file)]
    assert counts[:130] == np.bincount(regions).tolist() and not any(counts[130:])


def test_no_tile_crosses_the_edge_of_its_region_at_any_stride(tmp_path, monkeypatch):
    monkeypatch.setattr(climates, "MOST_FILES", 0)
    assert main(["tiles", "--stride", "25", "--out", str(tmp_path / "tiles")]) == 0
    latitudes, longitudes = np.load(tmp_path / "tiles/places.npy").T
    tops = np.rint((90 - latitudes) * 15 - 16).astype(int)
    lefts = np.rint((longitudes + 180) * 15 - 16).astype(int)
    for start in (tops, lefts):
        assert (start // earth.REGION == (start + 31) // earth.REGION).all()
    last = np.load(tmp_path / "tiles/images.npy")[-1]
    np.testing.assert_array_equal(last, earth.picture()[tops[-1] :, lefts[-1] :][:32, :32])


def test_a_folder_that_exists_is_left_alone(tmp_path, capsys):
    assert main(["tiles", "--out", str(tmp_path)]) == 1
    assert "exists already" in capsys.readouterr().err
