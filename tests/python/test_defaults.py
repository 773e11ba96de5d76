"""What `train` chooses from a time budget, and from the kind of labels."""

import json
import math
import shutil

import pytest
import yaml
from support import QUICK, boxwright, checkpoints, refusal, write


def stored(run):
    return yaml.safe_load((run / "config.yaml").read_text())


def timed(data, run, time, *more):
    flags = ["--weights", "none", "--size", 32, "--batch", 2, "model.width=8"]
    return ["train", data, "--out", run, "--time", time, *flags, *more]


@pytest.fixture(scope="module")
def fitted(shapes, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "fitted"
    notes = boxwright(*timed(shapes, run, "10s")).stderr
    assert f"Time: 10s holds {stored(run)['train']['steps']} steps" in notes
    return run


def test_the_stored_steps_repeat_a_timed_run(fitted, tmp_path):
    assert (
        "Time:"
        not in boxwright("train", "--config", fitted / "config.yaml", "--out", tmp_path).stderr
    )
    assert (tmp_path / "model.safetensors").read_bytes() == (
        fitted / "model.safetensors"
    ).read_bytes()


@pytest.mark.parametrize("more", [[], ["--overwrite"]])
def test_a_timed_run_resumes_with_the_steps_that_it_chose(more, fitted, shapes, tmp_path):
    run = shutil.copytree(fitted, tmp_path / "run")
    checkpoints(run)[-1].unlink()
    (run / "summary.json").unlink()
    notes = boxwright(*timed(shapes, run, "10 seconds", *more)).stderr
    assert "Resuming" in notes and "Time:" not in notes
    assert (run / "model.safetensors").read_bytes() == (fitted / "model.safetensors").read_bytes()


def test_more_time_lengthens_a_run_in_proportion(fitted, shapes, tmp_path):
    run = shutil.copytree(fitted, tmp_path / "run")
    assert "takes the place" not in boxwright(*timed(shapes, run, "12.5s")).stderr
    assert stored(run)["train"]["steps"] == math.ceil(1.25 * stored(fitted)["train"]["steps"])


def test_steps_given_by_hand_do_not_pass_for_fitted_ones(shapes, tmp_path):
    config = write(tmp_path / "two_hours.yaml", "train.time: 2h")
    boxwright("train", shapes, "--out", tmp_path / "run", "--config", config, *QUICK)
    assert not stored(tmp_path / "run")["train"]["time"]


def test_a_time_that_cannot_work_is_refused(shapes, tmp_path):
    assert "such as 90s, 10m or 1h30m" in refusal(*timed(shapes, tmp_path, "10"))
    assert "No step fits into 0.001s" in refusal(*timed(shapes, tmp_path, "0.001s"))
    phases = ["schedule.name=phases", "schedule.phases=flat"]
    assert "cannot be fitted" in refusal(*timed(shapes, tmp_path, "1m", *phases))
    assert "excludes" in refusal(*timed(shapes, tmp_path, "1m", "--epochs", 3))
    assert list(tmp_path.iterdir()) == []


def test_outlines_get_a_model_with_masks_unless_one_is_chosen(outlined, tmp_path):
    for name, flags in {
        "mask_rcnn_mobilenetv2": [],
        "gfl_mobilenetv2": ["model.width=8"],
    }.items():
        boxwright("train", outlined, "--out", tmp_path / name, *QUICK, *flags)
        assert stored(tmp_path / name)["model"]["name"] == name
        assert "has finished" in boxwright("train", "--out", tmp_path / name).stderr


def test_boxes_that_are_written_as_polygons_are_boxes(shapes, tmp_path):
    boxwright("data", "convert", shapes, "--to", "coco", "--out", tmp_path / "data")
    for file in (tmp_path / "data").rglob("*.json"):
        coco = json.loads(file.read_text())
        for one in coco["annotations"]:
            x, y, width, height = one["bbox"]
            one["segmentation"] = [[x, y, x + width, y, x + width, y + height, x, y + height]]
        file.write_text(json.dumps(coco))
    notes = boxwright("train", tmp_path / "data", "--out", tmp_path / "run", *QUICK).stderr
    assert "Reading the boxes alone" in notes and "Model: gfl_mobilenetv2" in notes
    assert "has finished" in boxwright("train", "--out", tmp_path / "run").stderr
