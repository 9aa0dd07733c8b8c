"""Episode 6: the check of its challenge, and what its prose says of recorded runs."""

import json

import pytest

from tfhpc import check
from tfhpc.paths import ROOT

MEMORY_GROWTH = "tf.config.experimental.set_memory_growth(gpu, True)"


def recorded(name):
    return json.loads((ROOT / f"recorded/results/transfer-{name}.json").read_text())


def verdict(folder, capsys, old, new):
    program = (ROOT / "slurm/cifar.py").read_text()
    assert old in program
    (folder / "cifar.py").write_text(program.replace(old, new))
    check("project-cifar", folder)
    return capsys.readouterr().out


def test_a_challenge_that_is_not_begun_is_still_to_do(tmp_path, capsys):
    check("project-cifar", tmp_path)
    assert capsys.readouterr().out.startswith("Still to do: write project/cifar.py")


def test_memory_growth_in_a_comment_does_not_count(tmp_path, capsys):
    said = verdict(tmp_path, capsys, MEMORY_GROWTH, f"# {MEMORY_GROWTH}\n    pass")
    assert said.startswith("Not yet: ") and "memory growth" in said


@pytest.mark.full
@pytest.mark.tensorflow
@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("weights/resnet50", "weights/resnet18", "no ResNet-50"),
        (".shuffle(len(train))", "", "same order"),
        ("layers.Rescaling(1 / 255),", "", "divided by 255"),
        ("keras.Input((32, 32, 3)),", "", "keras.Input"),
        ("epochs=5", "epochs=1", "not 5"),
    ],
)
def test_a_mistake_in_the_challenge_is_named(tmp_path, capsys, old, new, hint):
    said = verdict(tmp_path, capsys, old, new)
    assert said.startswith("Not yet: ") and hint in said


def test_a_released_notebook_can_still_check_the_ready_programs_result(capsys):
    check("cifar-challenge", ROOT / "recorded/results/transfer-cifar10.json")
    assert capsys.readouterr().out == "Correct.\n"


def test_the_experiments_on_cifar_show_what_the_episode_says():
    experiments = recorded("experiments")
    frozen = experiments["frozen"]
    assert frozen["pretrained"] > 1.7 * max(frozen["pixels"], frozen["random"])
    by_size = list(experiments["sizes"].values())
    assert by_size == sorted(by_size)
    curves = experiments["curves"].values()
    both_stages, small_rate, large_rate, _ = (curve[-1] for curve in curves)
    assert small_rate < 0.2 and large_rate < frozen["pretrained"] - 0.1
    assert abs(both_stages - frozen["pretrained"]) < 0.04
    assert all(curve[-1] > curve[-2] for curve in curves)
