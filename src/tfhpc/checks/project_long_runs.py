"""The research project's steps that make a long run safe and quick."""

import math
import re
from pathlib import Path

from tfhpc import scheduler
from tfhpc.checks import _jobs, require
from tfhpc.checks._trial import read_result, training, trial


def check_project_callbacks(project: Path) -> None:
    """Episode 7: the run stops early, keeps its best model, and reports that model's score."""
    with trial(project) as tried:
        run = tried.train(training(25, spoil_from=2))[0]
        fit = run["fits"][-1]
        require(fit["callbacks"], "fit() got no callbacks. Give it your list, as callbacks=.")
        require(
            len(fit["epochs_run"]) < 25,
            "we made the validation loss worse in every epoch from the third, and it trained on "
            "to epoch 25. Add EarlyStopping on val_loss, with a patience of a few epochs.",
        )
        require(run["spoilt"], "there is no model.keras in the --out folder.")
        require(
            not any(run["spoilt"]),
            "model.keras is the last model, not the best one. Use save_best_only=True, and remove "
            "any model.save() that writes over that file at the end.",
        )
        reported = tried.result()["val_accuracy"]
        require(
            any(abs(reported - logs["val_accuracy"]) < 0.006 for logs in fit["logs"][:2]),
            "result.json holds the score of the last epoch, but model.keras is the best model. "
            "Load that file and evaluate it.",
        )
        require(tried.output("history.csv"), "add a CSVLogger that writes history.csv in --out.")
        require(
            tried.output("events.out.tfevents*"),
            "add the TensorBoard callback, with a folder inside the --out folder.",
        )


def check_project_resuming(project: Path) -> None:
    """Episode 8: started again after a kill, the program carries on, and the job requeues."""
    with trial(project) as tried:
        killed, resumed = tried.train(training(4, kill_at=2), training(4, spoil_from=2))
        require(killed["was_killed"], "with --epochs 4, it stopped before its third epoch.")
        require(resumed["fits"], "started again after a kill, it did not train at all.")
        fit = resumed["fits"][-1]
        require(
            fit["steps_before"] > 0,
            "we killed it after 2 epochs and started it again, and it began with a new optimizer. "
            "Save the whole model after each epoch, load it with load_model(), and do not compile "
            "it again.",
        )
        require(
            fit["epochs_run"] == [2, 3],
            f"after 2 of 4 epochs and a kill, it trained {len(fit['epochs_run'])} more. Give "
            "fit() the number of finished epochs as initial_epoch.",
        )
        if history := tried.output("history.csv"):
            require(
                len(history.read_text(encoding="utf-8").split()) == 1 + 4,
                "history.csv lost the epochs of the first job. Use CSVLogger(..., append=True).",
            )
        if "ModelCheckpoint" in fit["callbacks"]:
            require(
                not any(resumed["spoilt"]),
                "after resuming, a worse model replaced model.keras. A new ModelCheckpoint does "
                "not know the best loss so far: give it that as initial_value_threshold.",
            )
        tried.result()
    _require_requeue(_jobs.job_script(project))


def check_project_precision(project: Path) -> None:
    """Episode 9: --precision turns on mixed precision, and the program measures itself."""
    with trial(project) as tried:
        fit = tried.train(training(1, "--precision", "mixed_float16"))[0]["fits"][-1]
        require(
            "float16" in fit["compute_dtypes"],
            "with --precision mixed_float16, the layers still compute in float32. Set the global "
            "policy before you build the model.",
        )
        require(
            fit["output_dtype"] == "float32",
            'the model\'s output is float16. Give the last layer dtype="float32".',
        )
        if history := tried.output("history.csv"):
            require(
                "seconds" in history.read_text(encoding="utf-8").partition("\n")[0],
                'history.csv has no column "seconds". Put your timer before CSVLogger in the list.',
            )
        peak = tried.result().get("peak_memory_mb")
        require(
            isinstance(peak, int | float) and 100 < peak < 100_000,
            'result.json needs "peak_memory_mb". Linux gives ru_maxrss in kilobytes.',
        )


def check_project_request(project: Path) -> None:
    """Episode 9: the job script asks for the memory that a job was measured to need."""
    asked = scheduler.read_request(_jobs.job_script(project)).megabytes
    result = read_result(_jobs.newest(project, "**/result.json", "sbatch job.sbatch"))
    if "peak_memory_mb" not in result:
        raise _jobs.no_result(project, "sbatch job.sbatch")
    if not asked:  # Some clusters allow no --mem.
        return
    peak = result["peak_memory_mb"]
    enough = math.ceil(1.2 * peak / 1024)
    require(
        asked >= 1.1 * peak,
        f"your last job needed {peak} MB, and job.sbatch asks for {asked} MB. Leave a margin, or "
        f"Slurm may kill the job: ask for {enough}G.",
    )
    require(
        asked <= max(2 * peak, 4096),
        f"your last job needed {peak} MB, and job.sbatch asks for {asked} MB. {enough}G is enough.",
    )


def _require_requeue(script: str) -> None:
    options = {option.name: option.value for option in scheduler.read_directives(script).options}
    commands = _jobs.commands_of(script)
    require(
        options.get("signal", "").startswith("B:"),
        "the program resumes. Now ask Slurm to warn job.sbatch: #SBATCH --signal=B:USR1@60",
    )
    require("trap" in commands, "job.sbatch has no trap, so the warning would end the job.")
    require(
        "kill" in commands,
        "stop Python in the trap before you requeue, with `kill $!; wait`. Otherwise it can go on "
        "training beside the requeued job, in the same folder.",
    )
    require(
        re.search(r"&\s*(#.*)?$", commands, re.MULTILINE) and "wait" in commands,
        "bash runs a trap only between commands. Start Python with & at the end, then wait for it.",
    )
    require(
        "--out" in commands,
        'give train.py --out "runs/$SLURM_JOB_ID", so that the requeued job finds its checkpoint.',
    )
