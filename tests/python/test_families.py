"""What every family of detectors must do, on its smallest preset."""

import shutil

import pytest
import torch
from safetensors.torch import load_file
from support import (
    FAMILIES,
    NARROW,
    boxwright,
    figures,
    predict,
    read_events,
    refusal,
    write,
    write_noise,
)

STEPS = 60


def train(data, run, family, *more, steps=STEPS):
    model, *options = FAMILIES[family]
    length = ["--steps", steps, "--batch", 4, f"train.eval_every_steps={(steps + 1) // 2}"]
    flags = ["--model", model, "--weights", "none", "--size", 96, *length, *options, *more]
    return boxwright("train", data, "--out", run, *flags)


@pytest.fixture(scope="module", params=FAMILIES)
def trained(request, shapes, outlined, tmp_path_factory):
    run = tmp_path_factory.mktemp(request.param)
    data = outlined if request.param.startswith("mask") else shapes
    train(data, run, request.param)
    yield request.param, run, data
    shutil.rmtree(run)


def test_the_loss_falls(trained):
    terms = [event["losses"] for event in read_events(trained[1], "train")]
    # D-FINE weighs its other terms by the boxes' overlaps, so they rise while those improve.
    losses = [one["box"] if trained[0] == "dfine" else sum(one.values()) for one in terms]
    assert losses[-1] < 0.9 * losses[0]


def test_it_resumes_exactly(trained, tmp_path):
    family, run, data = trained
    last = f"checkpoints/step-{STEPS:08}.safetensors"
    shutil.copytree(run, tmp_path / "run")
    (tmp_path / "run" / last).unlink()
    assert f"Resuming from step {STEPS // 2}" in train(data, tmp_path / "run", family).stderr
    unbroken, resumed = load_file(run / last), load_file(tmp_path / "run" / last)
    assert [name for name in unbroken if not unbroken[name].equal(resumed[name])] == []


def test_its_export_gives_the_same_answers(trained, tmp_path):
    (_, run, data), export = trained, tmp_path / "model.onnx"
    boxwright("export", run, "--out", export)
    native = figures(run, "--precision", "fp32")
    assert figures(export, data)["AR100"] == pytest.approx(native["AR100"], abs=0.005)
    photo = next((data / "val/images").iterdir())
    ours = predict(run, photo, "--threshold", 0, "--precision", "fp32")[0]["detections"][0]
    theirs = predict(export, photo, "--threshold", 0)[0]["detections"][0]
    assert ours["score"] == pytest.approx(theirs["score"], abs=1e-3)
    assert ours["box"] == pytest.approx(theirs["box"], abs=0.1)


@pytest.mark.parametrize("family", FAMILIES)
def test_batches_without_objects_are_learnt_from(family, tmp_path):
    square = "0 0.3 0.3 0.7 0.3 0.7 0.7 0.3 0.7"
    for split, count in (("train", 60), ("val", 9)):
        for index in range(count):
            write_noise(tmp_path / f"data/{split}/{index}.png", index + count * 100, (32, 32))
            write(tmp_path / f"data/{split}/{index}.txt", "" if index != 5 else square)
    alone = ["augment.mosaic_until=0"]  # With this seed, the one object is then in neither batch.
    log = train(tmp_path / "data", tmp_path / "run", family, *alone, steps=2).stderr
    assert "not finite" not in log
    (event,) = read_events(tmp_path / "run", "train")
    assert event["losses"]["box"] == event["losses"].get("mask", 0) == 0
    assert sum(event["losses"].values()) > 0
    assert all(
        map(torch.all, map(torch.isfinite, load_file(tmp_path / "run/model.safetensors").values()))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["ssd_mobilenetv2", "augment.framing=jitter", "augment.jitter_low=3"], "Lower it"),
        (["ssd_mobilenetv2", "model.head.shared=true"], "Set model.head.shared=false"),
        (["yolov3_mobilenetv2", "model.anchors=10,20,30"], "a width and a height for each"),
        (["ssd_mobilenetv2", "model.loss.gamma=1"], "only if model.loss.class is focal"),
        (["ssd_mobilenetv2", NARROW], "Give --weights those of width 0.35"),
        (["ssd_mobilenetv2", "model.head.separable=true"], "only if model.head.depth is not 0"),
        (["ssd_mobilenetv2", "model.loss.background_iou=0.9"], "Lower it"),
        (["retinanet_resnet18", "model.norm_epsilon=0.1"], "has no effect"),
        (["mask_rcnn_resnet18"], "have only boxes"),
        (["faster_rcnn_resnet18", "model.mask.width=8"], "model.mask.width is not an option"),
        (["faster_rcnn_resnet18", "input.short_side=800", "input.aspect=2"], "must be auto, or 1"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message, shapes, tmp_path):
    assert message in refusal("train", shapes, "--out", tmp_path, "--model", *options)
