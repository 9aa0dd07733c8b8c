"""The benchmarks run and report honestly. Nothing here depends on how fast they are."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from benchmarks import compare, folders, pairs
from benchmarks.pairs import Run, Settings
from tfhpc import data, programs
from tfhpc.errors import UserError
from tfhpc.record import benchmarks


@pytest.fixture
def jpegs(tmp_path):
    for split, (images, labels) in zip(("train", "test"), data.load(), strict=True):
        for row in range(130):
            path = tmp_path / "photos" / split / f"class {labels[row]}" / f"{row}.JPG"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(images[row].squeeze()).save(path)
    return tmp_path / "photos"


def test_the_ratio_is_the_median_over_rounds():
    result = pairs.compare(lambda seed: Run([8, 90, 10][seed]), lambda _: Run(2), repeats=3)
    assert (result["ratio"], result["spread"]) == (5, [4, 45])


@pytest.mark.parametrize(
    ("accuracy", "tolerance", "ratio"), [(0.7, 0, 10), (0.699, 0, None), (0.68, 0.02, 10)]
)
def test_a_faster_but_worse_model_gets_no_ratio(accuracy, tolerance, ratio):
    result = pairs.compare(lambda _: Run(10, 0.7), lambda _: Run(1, accuracy), 1, tolerance)
    assert result["ratio"] == ratio


def test_rounds_alternate_and_each_step_is_compared_with_the_baseline():
    order = []

    def side(name, seconds):
        return lambda seed: order.append(f"{name}{seed}") or Run(seconds)

    result = pairs.staircase({"a": side("a", 12), "b": side("b", 4), "c": side("c", 2)}, 2)
    assert order == ["a0", "b0", "c0", "c1", "b1", "a1"]
    assert (result["between"][0]["ratio"], result["ratio"]) == (3, 6)


@pytest.mark.parametrize(
    ("seconds", "verdict"),
    [
        ([10, 11, 12], "met"),
        ([9, 11, 12], "within the spread"),
        ([7, 8, 9], "missed"),
        ([20], "too few rounds"),
    ],
)
def test_a_target_is_met_only_in_every_round(seconds, verdict):
    result = pairs.compare(lambda seed: Run(seconds[seed]), lambda _: Run(1), len(seconds))
    assert benchmarks.verdict(result | {"target": 10, "quick": False}) == verdict


def test_the_record_holds_a_real_measurement_of_every_pair():
    recorded = json.loads(benchmarks.RECORD.read_text())
    assert recorded.keys() == {"format", *compare.PAIRS}
    for key in compare.PAIRS:
        assert not recorded[key]["quick"]
        assert any(name.startswith("slurm/") for name in recorded[key]["programs"])


def test_a_stale_benchmark_marks_its_own_row_and_no_other(tmp_path):
    recorded = json.loads(benchmarks.RECORD.read_text())
    for key in compare.PAIRS:
        (tmp_path / f"{key}.py").write_text("RATE = 1")
        recorded[key]["programs"] = programs.checksums([tmp_path / f"{key}.py"], tmp_path)

    (tmp_path / "transfer.py").write_text("RATE = 1  # a new comment")
    assert "stale" not in benchmarks.report(recorded, tmp_path)

    (tmp_path / "transfer.py").write_text("RATE = 2")
    report = benchmarks.report(recorded, tmp_path)
    assert re.findall(r"\| `(\w+)` \(stale\)", report) == ["transfer"]
    assert "the last change to `transfer.py`" in report


@pytest.mark.tensorflow
def test_the_race_stops_when_it_first_reaches_the_target():
    import race
    from training import sets

    _, curve = race.train(sets.load("fashion-sample"), 30, batch_size=1024, target=0.78)
    assert max(accuracy for _, accuracy in curve[:-1]) < 0.78 <= curve[-1][1]


@pytest.mark.tensorflow
def test_features_come_back_from_their_file_which_has_no_name(tmp_path):
    import keras
    import tensorflow as tf

    from pictures.features import Features

    image = keras.Input((None, None, 3))
    mean = keras.Model(image, keras.layers.GlobalAveragePooling2D()(image))
    images = np.arange(30, dtype="uint8").reshape(10, 1, 1, 3)
    features = Features(mean, tmp_path)
    for part in (images[:7], images[7:]):
        rows = features.add(tf.data.Dataset.from_tensor_slices((part, part)).batch(4), len(part))
    assert rows.tolist() == [7, 8, 9] and not list(tmp_path.iterdir())
    np.testing.assert_array_equal(features.read(np.array([9, 0, 4])), images[[9, 0, 4], 0, 0])


def test_images_are_chosen_evenly_and_litter_is_ignored(jpegs):
    (jpegs / "train/class 0/._0.jpg").write_text("a Mac's notes")
    (jpegs / "train/.ipynb_checkpoints").mkdir()
    assert sorted(folders.choose(jpegs, "train", 20).labels) == sorted([*range(10)] * 2)
    assert len(folders.choose(jpegs, "train", 1000).paths) == 130


def test_bad_folders_are_named(jpegs):
    with pytest.raises(UserError, match="lacks train or test"):
        compare.main(["--images", str(jpegs / "train"), "--out", str(jpegs / "bench.json")])
    (jpegs / "train/class 1/empty.jpg").touch()
    with pytest.raises(UserError, match=r"empty\.jpg is not a readable JPEG"):
        folders.choose(jpegs, "train", 1000)


@pytest.mark.parametrize(
    ("text", "says"), [("my notes", "does not hold benchmark"), ('{"format": 2}', "has format 2")]
)
def test_a_file_that_is_not_ours_is_left_alone(tmp_path, text, says):
    out = tmp_path / "bench.json"
    out.write_text(text)
    with pytest.raises(UserError, match=says):
        compare.main(["--out", str(out)])
    assert out.read_text() == text


@pytest.mark.tensorflow
def test_the_job_updates_only_the_keys_that_it_ran(run_job, workdir):
    out = workdir / "bench.json"
    out.write_text(json.dumps({"format": 1, "earlier": {"ratio": 2}}))
    keys = ["input_pipeline", "transfer", "pytorch"]
    job = run_job("bench", *keys, "--quick", "--out", out, env={"TFHPC_TORCH_PYTHON": "absent"})

    assert job.returncode == 0, job.log
    results = json.loads(out.read_text())
    assert results.keys() == {"format", "earlier", *keys}
    assert results["input_pipeline"]["ratio"] > 0
    assert len(results["input_pipeline"]["ours"]["runs"]) == 5
    assert "first epoch" in job.log
    assert results["transfer"]["ratio"] is results["pytorch"]["ratio"] is None
    assert re.search(r"`transfer` +\| not run: name a folder", job.log)
    assert re.search(r"`pytorch` +\| not run: no PyTorch environment", job.log)


@pytest.mark.full
@pytest.mark.tensorflow
@pytest.mark.parametrize("key", ["time_to_accuracy", "transfer", "input_limit", "pytorch"])
def test_each_pair_runs(key, jpegs):
    from tfhpc.data import weights

    if key == "transfer":
        weights.fetch("resnet50")
    result = compare.measure(key, Settings(jpegs, repeats=1, quick=True))

    assert result["status"] != "not run", result
    assert result["baseline"]["seconds"] > 0 and result["ours"]["seconds"] > 0
    assert benchmarks.verdict(result) == "not a measurement"
    if key == "time_to_accuracy":
        assert min(result[side]["accuracy"] for side in ("baseline", "ours")) > 0.6
