import json
import shutil

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file
from support import QUICK, boxwright, read_events, refusal, write_noise

BRIEF = ["--size", 64, "--steps", 2, "--batch", 2]


def weights_of(run):
    return load_file(run / "model.safetensors")


def classes_of(run):
    with safe_open(run / "model.safetensors", "np") as model:
        return {item["name"]: item["id"] for item in json.loads(model.metadata()["classes"])}


def test_a_whole_model_keeps_the_outputs_and_ids_of_its_classes(classifier, colours, tmp_path):
    data = tmp_path / "data"
    shutil.copytree(colours / "red", data / "red")
    for seed in range(10):
        write_noise(data / f"amber/{seed}.png", 1000 + seed)
    run = tmp_path / "run"
    messages = boxwright(
        "train", data, "--out", run, "--weights", classifier, *BRIEF, "--lr", 0
    ).stderr
    assert "Class outputs kept: red\nClass outputs made anew: amber" in messages
    assert classes_of(run) == {"amber": 4, "red": 3}
    before, after = weights_of(classifier), weights_of(run)
    assert np.array_equal(after["head.weight"][1], before["head.weight"][2])
    assert np.array_equal(after["backbone.conv_stem.weight"], before["backbone.conv_stem.weight"])


def test_a_model_passes_on_its_options_and_says_what_does_not_fit(shapes, classifier, tmp_path):
    boxwright("train", shapes, "--out", tmp_path / "a", *QUICK, "model.width=16")
    start = ["train", shapes, *BRIEF, "--weights"]
    assert "Not loaded" not in boxwright(*start, tmp_path / "a", "--out", tmp_path / "b").stderr
    wider = boxwright(*start, tmp_path / "a", "--out", tmp_path / "c", "model.width=24")
    assert "Not loaded, and so random: neck." in wider.stderr
    assert "outputs kept" not in wider.stderr
    boxwright(*start, classifier, "--out", tmp_path / "d", "--model", "dense_mobilenetv2")
    assert "backbone" in refusal(
        *start, classifier, "--out", tmp_path / "e", "--model", "dense_resnet18"
    )
    assert "would replace it" in refusal(
        *start, tmp_path / "a", "--out", tmp_path / "a", "--overwrite"
    )


def test_resuming_does_not_need_the_starting_model(detector, shapes, tmp_path):
    start = shutil.copytree(detector, tmp_path / "start")
    boxwright("train", shapes, "--out", tmp_path / "run", "--weights", start, *BRIEF)
    (start / "model.safetensors").unlink()
    assert (
        "Resuming from step 2 "
        in boxwright("train", "--out", tmp_path / "run", "--steps", 3).stderr
    )


@pytest.mark.parametrize(
    ("option", "is_frozen"),
    [
        (
            "train.freeze=backbone.*, neck.0.*",
            lambda name: name.startswith(("backbone.", "neck.0.")),
        ),
        ("train.freeze_pretrained=backbone.*", lambda name: name.startswith("backbone.")),
        (
            "train.freeze_norm=backbone.*",
            lambda name: name.startswith("backbone.") and ".bn" in name,
        ),
    ],
)
def test_frozen_tensors_stay_and_others_move(option, is_frozen, detector, shapes, tmp_path):
    only = ["train.freeze_pretrained=[]", option]
    boxwright("train", shapes, "--out", tmp_path, "--weights", detector, *BRIEF, *only)
    before, after = weights_of(detector), weights_of(tmp_path)
    unchanged = {name for name in before if np.array_equal(before[name], after[name])}
    frozen = set(filter(is_frozen, before))
    # A box head learns nothing at a level to which no object is assigned.
    assert frozen <= unchanged
    assert all(name.startswith("box_head.") for name in unchanged - frozen)


def test_the_default_freezes_its_first_layers_unless_they_are_random(detector, shapes, tmp_path):
    train = ["train", shapes, "--out", tmp_path, "--overwrite", *BRIEF, "--weights"]
    assert "Frozen" in boxwright(*train, detector).stderr
    assert "Frozen" not in boxwright(*train, "none").stderr


def test_accumulated_batches_equal_one_large_one(classifier, colours, tmp_path):
    common = [
        "--weights",
        classifier,
        "--size",
        64,
        "--steps",
        2,
        "train.freeze_norm=*",
        "optimizer.name=sgd",
    ]
    boxwright("train", colours, "--out", tmp_path / "a", *common, "--batch", 8, "--lr", 0.02)
    scaled = ["--batch", 2, "train.accumulate=4", "--lr", 0.01, "optimizer.lr_batch=4"]
    boxwright("train", colours, "--out", tmp_path / "b", *common, *scaled)
    start, whole, parts = (
        weights_of(run)["head.weight"] for run in (classifier, tmp_path / "a", tmp_path / "b")
    )
    assert abs(parts - whole).max() < 1e-3 * abs(whole - start).max()


def test_a_plateau_lowers_the_rate_and_patience_ends_the_run(classifier, colours, tmp_path):
    options = [
        "schedule.name=plateau",
        "schedule.patience=1",
        "schedule.warmup=0",
        "train.patience=2",
    ]
    length = ["--size", 64, "--batch", 2, "--steps", 90, "train.eval_every_steps=10", "--lr", 1e-9]
    boxwright(
        "train",
        colours,
        "--out",
        tmp_path,
        "--weights",
        classifier,
        *length,
        *options,
        "train.freeze_norm=*",
    )
    assert [event["lr"] / 1e-9 for event in read_events(tmp_path, "train")] == pytest.approx(
        [1, 1, 0.1]
    )
    assert json.loads((tmp_path / "summary.json").read_text())["stopped_early"]
    boxwright("train", "--out", tmp_path, "train.patience=0")
    assert read_events(tmp_path)[-1]["step"] == 90


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("train.freeze=backbone", "'backbone' matches no parameter"),
        ("train.freeze=*", "nothing to learn"),
        ("optimizer.lr_groups=head.*=2", "'head.*' matches no parameter"),
        ("optimizer.lr_groups=neck.*", "must be a list of PATTERN=NUMBER"),
        ("schedule.patience=3", "has an effect only if schedule.name is plateau"),
    ],
)
def test_options_that_would_do_nothing_are_refused(option, message, shapes, tmp_path):
    assert message in refusal("train", shapes, "--out", tmp_path / "run", *QUICK, option)
    assert not (tmp_path / "run").exists()


def test_a_run_does_not_start_another_backbone(detector, shapes, tmp_path):
    command = ["train", shapes, "--out", tmp_path, "--weights", detector]
    assert "Leave out --model" in refusal(*command, "--model", "retinanet_resnet18")
    assert "Leave that option out" in refusal(*command, "model.backbone.width=0.5")
