"""The research project's steps that are jobs: the first one, the folds and the map."""

import re
from pathlib import Path

import numpy as np

from tfhpc.checks import NotYet, ToDo, _jobs, require
from tfhpc.checks._trial import Plan, Run, own_file, read_result, training, trial
from tfhpc.data import climates

_PREDICT = "sbatch predict.sbatch runs/JOBID"
# The line that requeues a task names it in this way, which says nothing about the fold.
_NAME_OF_THE_TASK = re.compile(r'SLURM_ARRAY_JOB_ID[}"]*_"?\$\{?SLURM_ARRAY_TASK_ID')


def check_project_job(project: Path) -> None:
    """Episode 3: a job ran the program, and beat the baseline."""
    script = _jobs.job_script(project)
    require("train.py" in _jobs.commands_of(script), "job.sbatch does not run train.py.")
    # A job's folder is named after its number. With no Slurm, a run by hand has to do.
    from_a_job = _jobs.has_slurm()
    numbers = {log.stem.rpartition("-")[2].partition("_")[0] for log in project.glob("*.out")}
    results = [
        path
        for path in Path(project, "runs").rglob("result.json")
        if not from_a_job or numbers & set(path.relative_to(project).parts)
    ]
    require(
        "SLURM_" in _jobs.commands_of(script),
        'give train.py --out "runs/$SLURM_JOB_ID", so that each job has a folder of its own.',
    )
    if not results:
        raise _jobs.no_result(project, "sbatch job.sbatch")
    accuracy = max(read_result(path)["val_accuracy"] for path in results)
    labels = np.load(climates.folder() / "labels.npy")
    baseline = np.bincount(labels).max() / len(labels)
    require(
        accuracy > baseline + 0.1,
        f"your job scored {accuracy:.0%}, and always answering with the commonest climate scores "
        f"about {baseline:.0%}. Are the pixels rescaled once? Does the loss in the log fall?",
    )


def check_project_folds(project: Path) -> None:
    """Episode 11: --fold chooses the validation regions, and each fold has a folder."""
    with trial(project) as tried:
        runs = tried.train(training(1, "--fold", "0"), training(1, "--fold", "3"))
        held_out = []
        for run in runs:
            require(run["fits"], "the second fold did not train. Give each fold its own folder.")
            tried.require_honest_split(run["fits"][-1])
            held_out.append(set(tried.regions[run["fits"][-1]["validation_rows"]]))
        require(
            not held_out[0] & held_out[1],
            "folds 0 and 3 are validated on the same regions. Use args.fold to choose them.",
        )
        require(
            all(region % climates.FOLDS == 3 for region in held_out[1]),
            "fold 3 must hold out the regions whose number % 5 is 3, as data/regions.csv says.",
        )
        require(
            all((tried.folder / f"runs/trial/fold-{n}/result.json").exists() for n in (0, 3)),
            "give each fold a folder of its own inside --out: fold-0, fold-1 and so on.",
        )


def check_project_array(project: Path) -> None:
    """Episode 11: one submission trained all five folds."""
    commands = _jobs.commands_of(_jobs.job_script(project))
    require(
        "SLURM_ARRAY_TASK_ID" in _NAME_OF_THE_TASK.sub("", commands),
        "job.sbatch does not give $SLURM_ARRAY_TASK_ID to train.py, so every task would train the "
        "same fold.",
    )
    run = _jobs.newest(project, "*/fold-*/result.json", "sbatch job.sbatch").parents[1]
    paths = [run / f"fold-{fold}/result.json" for fold in range(climates.FOLDS)]
    _require_every_fold(paths, project)
    scores = {read_result(path)["val_accuracy"] for path in paths}
    require(len(scores) > 1, "all five folds have the same score. Is --fold passed to train.py?")


def check_project_predict(project: Path) -> None:
    """Episode 13: predict.py fills in one fold's regions, with that fold's model."""
    stride, fold = 32, 2
    with trial(project, "predict.py") as tried:
        run = Run(["runs/trial", "--fold", str(fold), "--stride", str(stride)])
        tried.run(Plan([run], program="predict.py", marked_models="runs/trial"))
        path = tried.folder / f"runs/trial/fold-{fold}/map.npy"
        require(path.exists(), "save the map as map.npy, in the fold's folder.")
        predicted = np.load(path)
    regions = np.load(climates.folder() / "region-map.npy")[::stride, ::stride]
    require(
        predicted.shape == regions.shape,
        f"with --stride {stride} the map has shape {predicted.shape}. It should have the shape of "
        f"region-map.npy[::{stride}, ::{stride}], which is {regions.shape}.",
    )
    ours = (regions >= 0) & (regions % climates.FOLDS == fold)
    require(
        (predicted[~ours] == -1).all(),
        "the map has predictions outside the fold's own regions. Leave -1 in the sea, and in the "
        "regions that this fold's model was trained on.",
    )
    require((predicted[ours] >= 0).all(), "some of the fold's land has no prediction.")
    require(
        (predicted[ours] == fold).all(),
        "the map does not hold what this fold's model predicts. Load model.keras from the fold's "
        "own folder, and store the argmax of each row of logits.",
    )


def check_project_map(project: Path) -> None:
    """Episode 13: an array of jobs predicted the whole Earth, and the report is written."""
    _jobs.job_script(project, "predict.sbatch")
    run = _jobs.newest(project, "*/fold-*/map.npy", _PREDICT).parents[1]
    paths = [run / f"fold-{fold}/map.npy" for fold in range(climates.FOLDS)]
    _require_every_fold(paths, project)
    agreement = np.mean([_agreement(np.load(path)) for path in paths])
    require(
        agreement > 0.35,
        f"the map agrees with the real one in only {agreement:.0%} of places. Give the model "
        "pixels from 0 to 255, as in training, and index the picture by row and then column.",
    )
    own_file(project, "limitations.md")
    if not (run / "report.md").exists():
        raise ToDo(f"the map is right. In project/, run: python report.py runs/{run.name}")


def _require_every_fold(paths: list[Path], project: Path) -> None:
    if missing := [path for path in paths if not path.exists()]:
        problem = _jobs.no_result(project, "")
        if isinstance(problem, NotYet):
            raise problem
        raise NotYet(
            f"there is no {missing[0].relative_to(project)}. If `squeue --me` still shows the "
            "job, wait. If not, is the array 0-4, and do all its tasks write into one run's folder?"
        )


def _agreement(predicted: np.ndarray) -> float:
    real = np.load(climates.folder() / "climate-map.npy")
    stride = round(real.shape[1] / predicted.shape[1])
    real = real[::stride, ::stride]
    require(real.shape == predicted.shape, "map.npy must have the shape of the whole Earth.")
    return float(np.mean(predicted[predicted >= 0] == real[predicted >= 0]))
