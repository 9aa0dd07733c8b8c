"""Images of more than 8 bits keep their contrast, on one scale for the whole set."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from pictures import depth, examples, images

SIZE = 32
RAMP = np.linspace(0, 1, SIZE * SIZE).reshape(SIZE, SIZE)
COLOURS = np.dstack([RAMP, RAMP.T, RAMP[::-1]])


def tiff(path, values, order="<", zipped=False, planes=False, no_data=None):
    """Written by hand, since Pillow cannot write most of these."""
    values = np.atleast_3d(values).astype(values.dtype.newbyteorder(order))
    height, width, bands = values.shape
    pixels = (values.transpose(2, 0, 1) if planes else values).tobytes()
    pixels = zlib.compress(pixels) if zipped else pixels
    text = f"{no_data!s:31}\0".encode()
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 8 if zipped else 1}
    tags |= {262: 2 if bands > 1 else 1, 273: 8 + len(text), 277: bands, 279: len(pixels)}
    tags |= {284: 1 + planes, 339: " uif".index(values.dtype.kind)}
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
    ranges = {str(path): found for path in paths if (found := images.examine(path))}
    scale = depth.choose(ranges, {})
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
    + [("f4", -12345.6, True), ("u2", 65535, True), ("u4", 2**32 - 1, True)],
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


@pytest.mark.parametrize(
    "values, planes",
    [(RAMP, False), (COLOURS.astype("f4"), False), ((COLOURS * 4095).astype("u2"), True)],
    ids=["64-bit", "float RGB", "RGB in planes"],
)
def test_a_tiff_that_would_be_misread_is_refused(tmp_path, values, planes):
    with pytest.raises(images.Unreadable, match="save it as one band of up to 32 bits"):
        images.examine(tiff(tmp_path / "a", values, planes=planes))


def test_a_folder_is_read_on_its_scale_but_not_by_programs_that_cannot_save_it(tmp_path):
    import examples as first_release

    for name, high in [("dim", 2047), ("bright", 4095)]:
        (tmp_path / name).mkdir()
        for number in range(3):
            png(tmp_path / name / f"{number}.png", np.roll(RAMP, number, 1) * high)
    for module, brightest in [(examples, [255, 127]), (first_release, [16, 8])]:
        rows = module.load(str(tmp_path), seed=0).splits["train"].sample(2, seed=0)
        assert rows.pixels([0, 1], SIZE).max(axis=(1, 2, 3)).tolist() == brightest
