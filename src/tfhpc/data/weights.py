"""Pretrained weights, staged as folders that keras-hub's `from_preset` reads offline."""

import errno
import hashlib
import json
import shutil
from pathlib import Path

from tfhpc.data import staging
from tfhpc.errors import UserError

REPOSITORIES = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}
NAMES = tuple(REPOSITORIES)
CONFIG = "config.json"
TENSORS = "model.safetensors"
FILES = (CONFIG, TENSORS)
TEXT_MODELS = ("minilm",)  # these have a vocabulary, and no pixel statistics
# Errors of this machine, for which the network must not be blamed.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EMFILE)
# The book's figures belong to these exact weights.
SHA256 = {
    "resnet18": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    "resnet50": "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    "minilm": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
}


def path(name: str | Path) -> Path:
    """Return the folder of a staged backbone, or the user's own folder. This never downloads."""
    if name in NAMES:
        folder = staging.folder() / name
        if not folder.exists():
            raise UserError(
                f"The {name} weights are not staged in {staging.folder()}, and training never "
                f"downloads. On a login node, run: tfhpc fetch {name}"
            )
    else:
        folder = Path(name).expanduser()
        if not folder.is_dir():
            raise UserError(f"{str(name)!r} is neither a folder nor one of: {', '.join(NAMES)}.")
    _require_files(folder, name)
    return folder.absolute()


def pixel_statistics(folder: Path) -> tuple[list[float], list[float]]:
    """Return the mean and deviation of red, green and blue that the weights expect (0 to 1)."""
    try:
        settings = json.loads((folder / CONFIG).read_bytes())["pretrained_cfg"]
        return settings["mean"], settings["std"]
    except (ValueError, KeyError, TypeError):
        raise UserError(
            f"{folder / CONFIG} does not give the mean and std of a timm model's input. Take it "
            f"from the model's page, such as https://huggingface.co/{REPOSITORIES['resnet50']}"
        ) from None


def fetch(name: str, source: Path | None = None) -> Path:
    """Stage a backbone from Hugging Face, or from a folder that holds the same files."""
    with staging.staged(staging.folder() / name) as partial:
        if partial is not None:
            origin = source.expanduser() if source else _download(name, partial.parent / "hub")
            _copy_and_verify(name, origin, partial)
    return path(name)


def _copy_and_verify(name: str, origin: Path, target: Path) -> None:
    if origin.is_file():  # the user named one of the files, and not their folder
        origin = origin.parent
    _require_files(origin, name)
    if name not in TEXT_MODELS:
        pixel_statistics(origin)  # refuses the configuration of another kind of model

    target.mkdir()
    for file in _files(name):
        shutil.copyfile(staging.require_readable(origin / file), target / file)
    checksum = hashlib.sha256((target / TENSORS).read_bytes()).hexdigest()
    if checksum != SHA256[name]:
        raise UserError(
            f"That {TENSORS} is damaged, or is not the one from {REPOSITORIES[name]}. "
            "Download it again. To train with another ResNet, give its folder to "
            "transfer.py as --backbone."
        )


def _download(name: str, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        for file in _files(name):  # local_dir keeps a second copy out of the user's home quota
            hf_hub_download(REPOSITORIES[name], file, local_dir=folder)
    except Exception as error:  # the hub's client and its HTTP library share no base class
        if isinstance(error, MemoryError) or getattr(error, "errno", None) in NO_ROOM:
            raise
        raise UserError(
            f"Could not download {REPOSITORIES[name]} ({type(error).__name__}). Compute nodes "
            f"often have no internet: try a login node. Or download "
            f"{' and '.join(_files(name))} from "
            f"https://huggingface.co/{REPOSITORIES[name]} elsewhere, copy them to a folder "
            f"here, and run: tfhpc fetch {name} --from FOLDER"
        ) from error
    return folder


def _files(name: str | Path) -> tuple[str, ...]:
    if name in TEXT_MODELS:
        return (*FILES, "vocab.txt")
    return FILES


def _require_files(folder: Path, name: str | Path) -> None:
    missing = [file for file in _files(name) if not (folder / file).is_file()]
    if missing:
        raise UserError(f"{folder} should hold a backbone, but has no {' or '.join(missing)}.")
