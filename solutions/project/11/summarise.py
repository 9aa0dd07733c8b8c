"""Print the mean and the spread of a run's five folds:  python summarise.py runs/JOBID"""

import json
import sys
from pathlib import Path

import numpy as np

run = Path(sys.argv[1])
accuracies = []
for fold in range(5):
    path = run / f"fold-{fold}" / "result.json"
    if not path.exists():
        sys.exit(f"Fold {fold} has not finished: there is no {path}.")
    accuracy = json.loads(path.read_text())["val_accuracy"]
    accuracies.append(accuracy)
    print(f"Fold {fold}: {accuracy:.1%}")

print(f"Mean {np.mean(accuracies):.1%}, standard deviation {np.std(accuracies, ddof=1):.1%}")
