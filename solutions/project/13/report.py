"""Draw your map beside the real one, and write a one-page report:  python report.py runs/JOBID"""

import csv
import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

COLOURS = {
    "continental": "#AA4499",
    "desert": "#DDCC77",
    "ice": "#BBBBBB",
    "rainforest": "#117733",
    "savanna": "#999933",
    "steppe": "#CC6677",
    "subarctic": "#332288",
    "temperate": "#44AA99",
    "tundra": "#88CCEE",
}


def require(path, remedy):
    if not path.exists():
        sys.exit(f"There is no {path}. {remedy}")
    return path


def join_maps(folds):
    """Each fold's map is -1 outside its own regions, so the largest value is the prediction."""
    maps = [np.load(require(fold / "map.npy", "Submit predict.sbatch first.")) for fold in folds]
    if len({one.shape for one in maps}) > 1:
        sys.exit("The folds were predicted with different strides. Submit predict.sbatch again.")
    return np.max(maps, axis=0)


def draw(predicted, path):
    real = np.load("data/climate-map.npy")[::4, ::4]
    colours = ListedColormap(["white", *COLOURS.values()])
    figure, axes = plt.subplots(2, figsize=(9, 8), layout="constrained")
    titles = ["Predicted from space, in regions that the network never saw", "The real climates"]
    for panel, climates, title in zip(axes, [predicted, real], titles, strict=True):
        panel.imshow(
            climates,
            cmap=colours,
            vmin=-1.5,
            vmax=8.5,
            extent=(-180, 180, -90, 90),
            interpolation="nearest",
        )
        panel.set(title=title, xlabel="Longitude", ylabel="Latitude", ylim=(-60, 90))
    patches = [Patch(color=colour, label=name) for name, colour in COLOURS.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)


def training_hours(fold):
    """Add up the epochs' seconds, over all the jobs that the fold needed."""
    with open(fold / "history.csv") as file:
        epochs = list(csv.DictReader(file))
    if "seconds" not in epochs[0]:
        sys.exit(f"{fold / 'history.csv'} has no seconds. Add Episode 9's timer and train again.")
    return sum(float(epoch["seconds"]) for epoch in epochs) / 3600


def mean_and_spread(values):
    return f"{np.mean(values):.1%} | {np.std(values, ddof=1):.1%}"


run = Path(sys.argv[1])
folds = [run / f"fold-{number}" for number in range(5)]
results = [
    json.loads(require(fold / "result.json", "Wait for the training to end.").read_text())
    for fold in folds
]
limitations = require(Path("limitations.md"), "Write your limitations there.").read_text()
hours = [training_hours(fold) for fold in folds]
gpu_hours = sum(spent * result["gpus"] for spent, result in zip(hours, results, strict=True))
draw(join_maps(folds), run / "map.png")

report = f"""# Can you tell a place's climate from space?

![The predicted climates above the real ones](map.png)

## Accuracy over five folds of regions

| Model | Mean | Standard deviation |
|---|--:|--:|
| Baseline: the commonest class | {mean_and_spread([result["baseline"] for result in results])} |
| The network | {mean_and_spread([result["val_accuracy"] for result in results])} |

## Limitations

{limitations.strip()}

## Cost

The epochs of all five folds took {sum(hours) * 60:.1f} minutes, and {gpu_hours:.3f} GPU hours.
A job is also charged for its start-up, which `sacct` includes.

## Data

NASA Earth Observatory, Blue Marble: Next Generation. The Köppen-Geiger map of Rubel, Brugger,
Haslinger and Auer, doi:10.1127/metz/2016/0816.
"""
(run / "report.md").write_text(report, encoding="utf-8")
print(f"Wrote {run / 'map.png'} and {run / 'report.md'}.")
