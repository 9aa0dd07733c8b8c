"""Images of more than 8 bits keep their contrast, on one scale for the whole set."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from pictures import decoding, depth, folders, images
from pictures.folders.survey import Survey

SIZE = 32
RAMP = np.linspace(0, 1, SIZE * SIZE).reshape(SIZE, SIZE)
COLOURS = np.dstack([RAMP, RAMP.T, RAMP[::-1]])


def tiff(path, values, order="<", zipped=False, no_data=None):
    """Written by hand, so that tifffile is not checked only against itself."""
    values = np.atleast_3d(values).astype(values.dtype.newbyteorder(order))
    height, width, bands = values.shape
    pixels = values.tobytes()
    pixels = zlib.compress(pixels) if zipped else pixels
    text = f"{no_data!s:31}\0".encode()
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 8 if zipped else 1}
    tags |= {262: 2 if bands > 1 else 1, 273: 8 + len(text), 277: bands, 279: len(pixels)}
    tags |= {284: 1, 339: " uif".index(values.dtype.kind)}
    entries = [struct.pack(f"{order}HHII", tag, 4, 1, value) for tag, value in tags.items()]
    if no_data is not None:
        entries.append(struct.pack(f"{order}HHII", 42113, 2, len(text), 8))
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 40 + len(pixels))
    table = struct.pack(f"{order}H", len(entries)) + b"".join(entries) + bytes(4)
    path.write_bytes(start + text + pixels + table)
    return path


def png(path, values, transparent=None):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    values = np.atleast_3d(values).astype(">u2")
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[values.shape[2]]
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", SIZE, SIZE, 16, colour_type, 0, 0, 0)]
    if transparent is not None:
        chunks.append(b"tRNS" + np.array(transparent, ">u2").tobytes())
    chunks += [b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in values)), b"IEND"]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    return path


def together(*paths):
    """The pixels of each file, from 0 to 1, on the scale of them all."""
    survey = Survey()
    readable = survey.readable([str(path) for path in paths])
    assert not survey.skipped
    scale = survey.scale(readable, recorded={})
    return [images.read(path, SIZE, scale) / 255 for path in paths]


def assert_shows(pixels, wanted):
    np.testing.assert_allclose(
        pixels, np.broadcast_to(np.atleast_3d(wanted), pixels.shape), 0, 0.01
    )


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    "picture, dtype, low, high, order",
    [
        (RAMP, "u2", 0, 4095, "<"),
        (RAMP, "u2", 0, 1023, ">"),
        (RAMP, "u2", 29000, 31000, "<"),
        (RAMP, "i1", -100, 100, "<"),
        (RAMP, "i2", -1024, 3000, "<"),
        (RAMP, "i2", -1024, 3000, ">"),
        (RAMP, "i4", -(10**6), 10**6, ">"),
        (RAMP, "u4", 0, 4 * 10**9, "<"),
        (RAMP, "f4", 0, 1.02, "<"),
        (RAMP, "f4", -1e-6, 3e-6, ">"),
        (RAMP, "f2", 0, 100, "<"),
        (RAMP, "f8", 1e9, 1e9 + 1, ">"),
        (RAMP, "i8", -(10**15), 10**15, "<"),
        (COLOURS, "f4", -1, 1, "<"),
        (COLOURS, "f8", 0, 0.3, ">"),
        (COLOURS, "i2", -500, 9000, "<"),
        (COLOURS, "u2", 0, 4095, "<"),
        (COLOURS, "u2", 0, 4095, ">"),
    ],
)
def test_tiffs_share_a_scale(tmp_path, picture, dtype, low, high, order, zipped):
    values = [(low + picture * share * (high - low)).astype(dtype) for share in (1, 0.5)]
    bright, dim = together(
        *(tiff(tmp_path / f"{n}", v, order, zipped) for n, v in enumerate(values))
    )
    assert_shows(bright, picture)
    assert_shows(dim, picture / 2)


@pytest.mark.parametrize("picture", [RAMP, COLOURS], ids=["grey", "colour"])
@pytest.mark.parametrize("way", ["opaque", "one value", "alpha"])
def test_twelve_bit_pngs_and_their_transparency(tmp_path, picture, way):
    values, wanted = np.atleast_3d(picture * 4095).copy(), picture.copy()
    alpha = np.full((SIZE, SIZE), 65535)
    if way != "opaque":
        hole = np.s_[10:20, 10:20]
        alpha[hole], wanted[hole] = 0, 1
        values[hole] = 20 if way == "one value" else 60000  # neither may show, or set the scale
    key = values[10, 10] if way == "one value" else None
    path = png(tmp_path / "a", np.dstack([values, alpha]) if way == "alpha" else values, key)
    assert_shows(together(path)[0][1:], wanted[1:])
    assert (images.read(path, SIZE)[15, 15] == 255).all() == (way != "opaque")


@pytest.mark.parametrize(
    "dtype, fill, declared",
    [("f4", fill, False) for fill in (-9999, -999, -3.4028235e38, 9.96921e36, np.nan, np.inf)]
    + [("f4", -np.inf, False), ("i2", -32768, False), ("f4", np.nan, True)]
    + [("f4", -12345.6, True), ("u2", 65535, True), ("u4", 2**32 - 1, True)]
    + [("f8", -1.7976931348623157e308, True), ("f8", -12345.6, True)],
)
def test_no_data_is_black_and_out_of_the_scale(tmp_path, dtype, fill, declared):
    values, wanted = (RAMP * 1000).astype(dtype), RAMP.copy()
    values[4:28], wanted[4:28] = fill, 0
    no_data = fill if declared else None
    some = tiff(tmp_path / "some", values, no_data=no_data)
    every = tiff(tmp_path / "every", np.full_like(values, fill), no_data=no_data)
    for pixels, shown in zip(together(some, every), (wanted, 0), strict=True):
        assert_shows(pixels, shown)


@pytest.mark.parametrize("hot", [np.s_[5, 5], np.s_[:, 7]], ids=["pixel", "column"])
def test_hot_pixels_do_not_darken_the_set(tmp_path, hot):
    values, wanted = RAMP * 4095, RAMP.copy()
    values[hot], wanted[hot] = 65535, 1
    assert_shows(together(png(tmp_path / "a", values))[0], wanted)


def test_a_small_bright_spot_is_signal(tmp_path):
    values = 100 + RAMP * 10
    bright, dim = values.copy(), values.copy()
    bright[4:6, 4:6], dim[4:6, 4:6] = 4100, 2100
    pixels = together(png(tmp_path / "a", bright), png(tmp_path / "b", dim))
    assert [some[4, 4, 0] for some in pixels] == pytest.approx([1, 0.5], abs=0.01)


def test_each_kind_of_image_in_one_folder_keeps_its_contrast(tmp_path):
    Image.fromarray(np.uint8(RAMP * 255)).save(tmp_path / "8.png")
    deep = png(tmp_path / "12", RAMP * 4095), tiff(tmp_path / "float", RAMP.astype("f4"))
    for pixels in together(tmp_path / "8.png", *deep):
        assert_shows(pixels, RAMP)


@pytest.mark.parametrize("usual, odd", [(4095, 65535), (65535, 4095)])
def test_a_file_in_other_units_is_named_and_spoils_no_other(tmp_path, capsys, usual, odd):
    paths = [png(tmp_path / f"{n}", RAMP * usual) for n in range(9)]
    assert_shows(together(*paths, png(tmp_path / "odd", RAMP * odd))[0], RAMP)
    log = capsys.readouterr().out
    assert f"odd, from 0 to {odd}" in log and "1 in all" in log


def test_a_recorded_scale_is_kept_and_a_new_kind_measured():
    ranges = {"a": ("integer", 0.0, 2000.0), "b": ("float", 0.0, 2.0)}
    assert depth.choose(ranges, {"integer": [0, 4095]}) == {"integer": [0, 4095], "float": [0, 2]}


TWELVE_BITS = (COLOURS * 4095).astype("u2")
PLANES = np.moveaxis(TWELVE_BITS, 2, 0)
FIVE_BANDS = np.dstack([TWELVE_BITS, TWELVE_BITS[..., :2]])
INKS = np.uint16([*(65535 - 16 * PLANES), 0 * RAMP])
OPAQUE = np.full((SIZE, SIZE), 65535, "u2")


@pytest.mark.parametrize(
    "values, options, wanted",
    [
        (PLANES, {"photometric": "rgb", "planarconfig": "separate"}, COLOURS),
        (PLANES, {"photometric": "minisblack", "planarconfig": "separate"}, COLOURS),
        (FIVE_BANDS, {"photometric": "minisblack", "planarconfig": "contig"}, COLOURS),
        (
            np.uint8(FIVE_BANDS / 16),
            {"photometric": "minisblack", "planarconfig": "contig"},
            COLOURS,
        ),
        (
            TWELVE_BITS[..., :2],
            {"photometric": "minisblack", "planarconfig": "contig"},
            COLOURS[..., [0, 1, 1]],
        ),
        (FIVE_BANDS[..., :4], {"photometric": "rgb"}, COLOURS),  # written as if it were RGBA
        (np.dstack([TWELVE_BITS, OPAQUE]), {"photometric": "rgb"}, COLOURS),
        (np.stack([RAMP, RAMP.T]), {}, RAMP),
        (RAMP, {"compression": "lzw", "predictor": True}, RAMP),
        (TWELVE_BITS, {"compression": "zstd", "tile": (16, 16), "bigtiff": True}, COLOURS),
        (INKS, {"photometric": "separated", "planarconfig": "separate"}, COLOURS),
        (RAMP * np.exp(1j * RAMP), {}, RAMP),
        (np.uint8(255 - RAMP * 255), {"photometric": "miniswhite"}, RAMP),
        (RAMP, {"extratags": [(274, "H", 1, 6, False)]}, np.rot90(RAMP, -1)),
    ],
    ids=[
        *("RGB planes", "grey planes", "five bands", "five 8-bit bands", "two bands", "infrared"),
        *("alpha", "stack", "LZW", "tiled BigTIFF", "CMYK", "complex", "white is zero", "turned"),
    ],
)
def test_the_tiffs_of_microscopes_and_satellites(tmp_path, values, options, wanted):
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    assert_shows(together(tmp_path / "a.tif")[0], wanted)


@pytest.mark.parametrize("kind, stored_share", [("unassalpha", 1), ("assocalpha", 0.5)])
def test_a_half_transparent_tiff(tmp_path, kind, stored_share):
    values, wanted = np.dstack([TWELVE_BITS, OPAQUE]), COLOURS.copy()
    patch = np.s_[10:20, 10:20]
    values[patch] = values[patch] * [stored_share, stored_share, stored_share, 0.5]
    wanted[patch] = (wanted[patch] + 1) / 2
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", extrasamples=[kind])
    assert_shows(together(tmp_path / "a.tif")[0], wanted)


def test_bands_and_pages_that_are_not_used_are_counted(tmp_path, capsys):
    tifffile.imwrite(tmp_path / "bands.tif", FIVE_BANDS, planarconfig="contig")
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([RAMP, RAMP.T]))
    tifffile.imwrite(tmp_path / "whole.tif", TWELVE_BITS)
    survey = Survey()
    survey.readable(list(survey.files(str(tmp_path))))
    survey.report(str(tmp_path))
    assert capsys.readouterr().out.splitlines() == [
        "Ignored all but the first page of 1 TIFF files, such as stack.tif",
        "Ignored all but the first three bands of 1 TIFF files, such as bands.tif",
    ]


@pytest.mark.parametrize("shape", [(12_000, 10_001, 2), (10_000, 10_000, 5)])
def test_the_limits_hold_for_a_tiff(tmp_path, shape):
    path = tmp_path / "empty.tif"  # a sparse file, which takes no room
    tifffile.imwrite(path, shape=shape, dtype="u1", photometric="minisblack", planarconfig="contig")
    with pytest.raises(decoding.Unreadable, match="over the limit"):
        images.read(path, SIZE)


def test_a_folder_is_read_on_one_scale(tmp_path):
    for name, high in [("dim", 2047), ("bright", 4095)]:
        (tmp_path / name).mkdir()
        for number in range(3):
            png(tmp_path / name / f"{number}.png", np.roll(RAMP, number, 1) * high)
    pixels, labels = folders.scan(tmp_path).load("train", SIZE)
    assert labels.tolist() == [0, 0, 1, 1]
    assert pixels.max(axis=(1, 2, 3)).tolist() == [255, 255, 127, 127]
