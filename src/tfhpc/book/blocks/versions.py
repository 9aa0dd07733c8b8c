"""A table of the main locked versions."""

import re

from tfhpc.markdown import table
from tfhpc.paths import ROOT
from tfhpc.sites import Site

PURPOSES = {
    "tensorflow": "Tensors, gradients, input pipelines and distribution",
    "keras": "Models and training",
    "keras-hub": "Pretrained backbones",
    "tensorboard": "Learning curves",
    "xprof": "Profiles",
    "ai-edge-litert": "Exported models",
    "torch": "The comparison of frameworks, in an environment of its own",
    "nvidia-cuda-runtime-cu12": "CUDA, on a GPU",
    "nvidia-cudnn-cu12": "Convolutions, on a GPU",
    "numpy": "Arrays",
    "matplotlib": "Figures",
    "pillow": "Image files",
    "jupyterlab": "Notebooks",
    "jupyter-book": "This site",
    "nbval": "Testing the notebooks",
}


def render(site: Site) -> str:
    locks = [ROOT / "requirements" / f"{name}.txt" for name in ("lock", "cuda", "torch")]
    texts = [path.read_text(encoding="utf-8") for path in locks]
    rows = []
    for package, purpose in PURPOSES.items():
        pin = re.compile(rf"^{package}==(\S+)", re.MULTILINE)
        # A lock has two versions of a package where Python 3.11 and 3.12 need different ones.
        versions = next(found for text in texts if (found := pin.findall(text)))
        rows.append((f"`{package}`", " or ".join(versions), purpose))
    return table(("Package", "Version", "For"), rows) + "\n"
