"""An image file reaches the model looking as it does in a viewer."""

import errno
import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from pictures import decoding, images
from slurmfit import Refused
from tfhpc.paths import ROOT

SIZE = 32
# No symmetry, so that every turn and every exchange of colours shows.
QUARTERS = np.uint8([[[200, 40, 40], [40, 160, 60]], [[30, 60, 190], [230, 230, 230]]])
COLOUR = Image.fromarray(QUARTERS).resize((96, 64), Image.Resampling.NEAREST)
GREY = COLOUR.convert("L")


def quarters(path):
    """The colour in the middle of each quarter, away from the edges that codecs blur."""
    pixels = images.read(path, SIZE)
    assert pixels.shape == (SIZE, SIZE, 3) and pixels.dtype == np.uint8
    return pixels[8::16, 8::16].astype(int)


def expected(picture):
    return np.asarray(picture.convert("RGB").resize((2, 2), Image.Resampling.NEAREST))


@pytest.mark.parametrize(
    "kind, mode",
    [(kind, "RGB") for kind in decoding.FORMATS if kind != "HEIF"]
    + [("JPEG", "CMYK"), ("JPEG", "L"), ("TIFF", "CMYK"), ("TIFF", "LAB"), ("TIFF", "YCbCr")]
    + [("PNG", "RGBA"), ("PNG", "LA"), ("PNG", "P"), ("BMP", "P"), ("TIFF", "1")]
    + [("TIFF", "L"), ("TIFF", "P")],
)
def test_formats_and_modes_whatever_the_name(tmp_path, kind, mode):
    picture = COLOUR.quantize(4) if mode == "P" else COLOUR.convert(mode, dither=Image.Dither.NONE)
    picture.save(tmp_path / "no extension", kind)
    looks = picture if mode in ("L", "LA", "1") else COLOUR
    np.testing.assert_allclose(quarters(tmp_path / "no extension"), expected(looks), atol=8)


@pytest.mark.parametrize(
    "kind, dtype, white",
    [
        ("PNG", "<u2", 65535),
        ("TIFF", "<u2", 65535),
        ("TIFF", ">u2", 65535),
        ("PPM", "i4", 65535),
        ("TIFF", "i4", 65535),
        ("TIFF", "f4", 1),
        ("TIFF", "f4", 255),
    ],
)
def test_deep_images_are_rescaled_not_clipped(tmp_path, kind, dtype, white):
    Image.fromarray((np.asarray(GREY) / 255 * white).astype(dtype)).save(tmp_path / "deep", kind)
    np.testing.assert_allclose(quarters(tmp_path / "deep"), expected(GREY), atol=1)


def test_measurements_of_any_range_are_stretched(tmp_path):
    values = np.float32([[-1000, 0], [1000, 3000]]).repeat(32, 0).repeat(32, 1)
    Image.fromarray(values).save(tmp_path / "scan.tif")
    assert quarters(tmp_path / "scan.tif")[..., 0].tolist() == [[0, 64], [128, 255]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, kind, orientation):
    stored = COLOUR.copy()
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    stored.save(tmp_path / "photo", kind, exif=stored.getexif().tobytes())
    upright = expected(ImageOps.exif_transpose(stored))
    np.testing.assert_allclose(quarters(tmp_path / "photo"), upright, atol=8)


def test_an_iphone_format_photograph(request):
    # COLOUR, stored on its side with a rotation. pi-heif only decodes, so pillow-heif wrote it.
    photograph = request.path.parent / "sideways.heic"
    np.testing.assert_allclose(quarters(photograph), QUARTERS, atol=8)


@pytest.mark.parametrize(
    "kind, mode",
    [("PNG", "RGBA"), ("PNG", "LA"), ("GIF", "RGBA"), ("TIFF", "RGBA"), ("TIFF", "LA")],
)
def test_what_is_transparent_shows_white(tmp_path, kind, mode):
    picture = Image.new("RGBA", (64, 64), (0, 0, 0, 0))
    picture.paste((90, 90, 90, 255), (0, 0, 32, 64))
    picture.convert(mode).save(tmp_path / "logo", kind)
    assert quarters(tmp_path / "logo")[0].tolist() == [[90] * 3, [255] * 3]


def test_an_animation_gives_its_first_frame(tmp_path):
    COLOUR.save(tmp_path / "film.gif", save_all=True, append_images=[GREY])
    np.testing.assert_allclose(quarters(tmp_path / "film.gif"), QUARTERS, atol=2)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_a_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path, kind):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    COLOUR.save(tmp_path / "swapped", kind, icc_profile=swapped)
    COLOUR.save(tmp_path / "broken", kind, icc_profile=b"not a profile")
    np.testing.assert_allclose(quarters(tmp_path / "swapped"), QUARTERS[..., ::-1], atol=2)
    np.testing.assert_array_equal(quarters(tmp_path / "broken"), QUARTERS)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (3000, 2000)])
def test_any_size(tmp_path, shape):
    Image.new("RGB", shape, (200, 40, 40)).save(tmp_path / "a.jpg")
    np.testing.assert_allclose(quarters(tmp_path / "a.jpg")[0, 0], (200, 40, 40), atol=3)


def encoded(kind, **options):
    COLOUR.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def test_the_pixel_limit_is_applied_before_decoding(tmp_path):
    png = encoded("PNG")
    header = b"IHDR" + struct.pack(">II", 12_000, 10_001) + png[24:29]
    claim = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    (tmp_path / "huge.png").write_bytes(claim)  # decoding it would report damage instead
    with pytest.raises(decoding.Unreadable, match="12000 x 10001 pixels is over the limit of 120"):
        images.read(tmp_path / "huge.png", SIZE)


@pytest.mark.parametrize(
    "content, reason",
    [
        (b"", "empty file"),
        (b"<html>404</html>", "not an image"),
        (encoded("EPS"), "not an image"),
        (encoded("JPEG")[:-100], "damaged"),
        (encoded("PNG")[:-60], "damaged"),
        (encoded("TIFF")[:-100], "damaged"),
        (encoded("TIFF", compression="tiff_lzw")[:200], "damaged"),
        (b"II*\0", "damaged"),
    ],
    ids=["empty", "web page", "EPS", "cut JPEG", "cut PNG", "cut TIFF", "cut LZW", "no TIFF"],
)
def test_bad_files_give_a_reason(tmp_path, content, reason):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(decoding.Unreadable, match=reason):
        images.read(tmp_path / "a.jpg", SIZE)


CAPPED = """
import resource, sys, psutil
import image_folders, pictures.tiffs
from pictures.folders.survey import Survey
from training import job
Survey.readable = lambda self, paths: [path for path in paths if self._try_file(path)]
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 20 * 2**20,) * 2)
job.run(image_folders.main)
"""


@pytest.mark.parametrize(
    "kind, options",
    [("PNG", {}), ("JPEG", {"progressive": True}), ("WEBP", {"method": 0}), ("TIFF", {})],
)
def test_a_lack_of_memory_is_a_failure_and_not_damage(tmp_path, kind, options):
    # Each decoder reports it in its own way. CAPPED reads without threads, whose stacks count.
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
    Image.new("RGB", (4000, 3000)).save(tmp_path / "a/large", kind, **options)
    command = [sys.executable, "-c", CAPPED, tmp_path]
    done = subprocess.run(command, cwd=ROOT / "slurm", capture_output=True, text=True)
    assert done.returncode == 1 and "Skipped" not in done.stdout
    assert "Out of memory while reading" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("code", [errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENOMEM])
def test_a_failing_machine_is_not_blamed_on_the_file(tmp_path, monkeypatch, code):
    def fail(*args, **options):
        raise OSError(code, "failed")

    COLOUR.save(tmp_path / "a.png")
    monkeypatch.setattr(Image, "open", fail)
    with pytest.raises(OSError, match=r"a\.png"):
        images.read(tmp_path / "a.png", SIZE)


def test_a_missing_library_stops_the_run_instead_of_skipping_files(tmp_path, monkeypatch):
    COLOUR.save(tmp_path / "a.tif")
    COLOUR.save(tmp_path / "a.png")
    monkeypatch.setitem(sys.modules, "tifffile", None)
    monkeypatch.delitem(sys.modules, "pictures.tiffs", raising=False)
    monkeypatch.delattr("pictures.tiffs", raising=False)
    with pytest.raises(Refused, match=r"needs tifffile.*pip install"):
        images.read(tmp_path / "a.tif", SIZE)
    np.testing.assert_array_equal(quarters(tmp_path / "a.png"), QUARTERS)


def test_a_file_that_changes_during_a_run_is_named(tmp_path):
    (tmp_path / "a.png").write_bytes(b"")
    with pytest.raises(Refused, match=r"a\.png' changed while the job ran: empty file"):
        images.read_again(str(tmp_path / "a.png"), SIZE, {})
