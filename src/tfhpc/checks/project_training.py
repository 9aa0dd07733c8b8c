"""The research project's steps that change how train.py reads its data and builds its model."""

from pathlib import Path

import numpy as np
from PIL import Image

from tfhpc.checks import require
from tfhpc.checks._trial import Seen, training, trial
from tfhpc.data import weights

_OWN_CLASSES = ("birch", "oak", "pine")
_OWN_IMAGES = 20  # in each class


def check_project_program(project: Path) -> None:
    """Episode 3: a program that trains on some regions, and reports its score on the others."""
    with trial(project) as tried:
        fit = tried.train(training(2))[0]["fits"][-1]
        require(
            len(fit["epochs_run"]) == 2,
            f"with --epochs 2 it trained for {len(fit['epochs_run'])}. Give args.epochs to fit().",
        )
        tried.require_honest_split(fit)
        _require_matching_loss(fit)
        require(
            fit["verbose"] in (0, 2),
            "fit() draws a progress bar, which fills a log with thousands of lines. Use verbose=2.",
        )
        scores = [logs.get("val_accuracy") for logs in fit["logs"]]
        require(None not in scores, 'compile the model with metrics=["accuracy"].')
        reported = tried.result()["val_accuracy"]
        require(
            any(abs(reported - score) < 0.006 for score in scores),
            'the "val_accuracy" in result.json is not the accuracy on the validation set. Did you '
            "save the training accuracy, or the loss?",
        )
        require(tried.output("model.keras"), "save the model as model.keras in the --out folder.")


def check_project_pipeline(project: Path) -> None:
    """Episode 5: the program reads class folders through tf.data, the learner's own too."""
    with trial(project) as tried:
        _write_own_images(tried.folder / "trees")
        on_own = training(1, "--data", "trees", out="runs/trees")
        runs = tried.train(training(1), on_own, judge_first=_require_pipeline)
        first, own = (run["fits"][-1] for run in runs)
        tried.require_honest_split(first)
        require(
            _label_of_each_class_is_fixed(first, tried.labels),
            "the labels do not belong to their images. Were the two shuffled separately?",
        )
        require(
            len(set(first["labels"][:32])) > 3,
            "the first batch holds only a few classes, because the files are sorted by class. "
            "Shuffle with a buffer as large as the training set.",
        )
        require(
            first["labels"] != first["labels_again"],
            "every epoch sees the images in the same order. Is cache() after shuffle()?",
        )
        require(
            len(set(own["labels"])) == len(_OWN_CLASSES),
            f"with --data and a folder of {len(_OWN_CLASSES)} classes of JPEG photographs, it "
            f"trained on {len(set(own['labels']))} classes. Read the folder that --data names.",
        )
        require(
            own["output_size"] == len(_OWN_CLASSES),
            f"for a folder of {len(_OWN_CLASSES)} classes, the model has {own['output_size']} "
            "outputs. Count the classes that you find.",
        )
        tried.result("runs/trees")


def check_project_pretrained(project: Path) -> None:
    """Episode 6: --pretrained trains a head on a frozen backbone, and then fine-tunes."""
    weights.path("resnet18")
    with trial(project) as tried:
        run = training(1, "--pretrained", "weights/resnet18", "--limit", "32")
        fits = tried.train(run)[0]["fits"]
        first, last = fits[0], fits[-1]
        require(first["weights"] > 1e7, "with --pretrained, the model has no ResNet in it.")
        require(
            len(first["labels"]) <= 32,
            f"with --limit 32 it trained on {len(first['labels'])} images.",
        )
        require(
            len(set(first["labels"])) > 3,
            "the images that --limit keeps are of only a few classes. Choose them at random.",
        )
        require_first_stage(first)
        require(len(fits) > 1, "there is only one stage. Unfreeze the backbone, and fit again.")
        require(
            last["trainable"] > first["trainable"],
            "the backbone is still frozen in the second stage. Make its layers trainable.",
        )
        require(
            last["steps_before"] == 0,
            "compile the model again after you unfreeze it, or the backbone does not change.",
        )
        require(
            last["learning_rate"] <= min(first["learning_rate"] / 5, 0.0005),
            f"the second stage has a learning rate of {last['learning_rate']:.2g}, which destroys "
            "what the backbone has learnt. Use 0.0001 or less.",
        )
        require(
            not last["trains_batch_norm"],
            "the BatchNormalization layers train in the second stage. Keep them frozen.",
        )
        _require_matching_loss(last)
        tried.result()


def require_first_stage(fit: Seen) -> None:
    """A head must train on a frozen backbone, which gets the input that it expects."""
    # Without an Input the head has no weights yet, and fit() fails in the Normalization layer.
    require(
        fit["trainable"] > 0,
        "the head has no weights to train. Begin the model with keras.Input((32, 32, 3)), and "
        "freeze only the backbone.",
    )
    require(
        fit["trainable"] < fit["weights"] / 10,
        "the first stage trains the backbone too. Set backbone.trainable = False first.",
    )
    if fit["backbone_input"]:
        lowest, highest = fit["backbone_input"]
        require(
            -3 < lowest < -0.5 and 0 < highest < 3.5,
            f"the backbone gets values from {lowest:.1f} to {highest:.1f}. It expects pixels "
            "that are divided by 255, once, and then normalised with ImageNet's statistics.",
        )
    _require_matching_loss(fit)


def _require_pipeline(fit: Seen) -> None:
    require(fit["is_pipeline"], "fit() still gets arrays. Give it a tf.data.Dataset.")


def _require_matching_loss(fit: Seen) -> None:
    require(
        fit["from_logits"] or fit["gives_probabilities"],
        "the model gives logits, but the loss expects probabilities. Use from_logits=True.",
    )


def _label_of_each_class_is_fixed(fit: Seen, true_labels: np.ndarray) -> bool:
    """The learner may number the classes in any way, as long as each has one number."""
    if len(fit["rows"]) != len(fit["labels"]):  # Augmented images cannot be recognised.
        return True
    pairs = set(zip(true_labels[fit["rows"]], fit["labels"], strict=True))
    return len(pairs) <= len(set(true_labels)) + 2  # Two tiles of plain ice can look the same.


def _write_own_images(folder: Path) -> None:
    """Write class folders as people have them: JPEGs of several sizes, with no subfolders."""
    random = np.random.default_rng(0)
    for name in _OWN_CLASSES:
        (folder / name).mkdir(parents=True)
        for number in range(_OWN_IMAGES):
            pixels = random.integers(0, 256, (40 + number, 60, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{name}-{number:02}.jpg")
