"""Whole commands on a GPU. BOXWRIGHT_TEST_DEVICE=cpu rehearses them without one."""

import json
import os
import shutil

import pytest
from support import (
    FAMILIES,
    HAS_GPU,
    QUICK,
    boxwright,
    checkpoints,
    figures,
    predict,
    read_events,
    refusal,
)

pytestmark = pytest.mark.usefixtures("gpus")
DEVICE = os.environ.get("BOXWRIGHT_TEST_DEVICE", "cuda" if HAS_GPU else "")
on_the_device = pytest.mark.skipif(not DEVICE, reason="there is no GPU")
on_a_gpu = pytest.mark.skipif(DEVICE != "cuda", reason="there is no GPU")
MODELS = {**FAMILIES, "dense": ["dense_mobilenetv2", "model.backbone.width=0.35"]}
KERNELS = ["runtime.untried_kernels=false", "runtime.untried_kernels=true"]


def train(data, run, family, *more, steps=60, status=0):
    model, *options = MODELS[family]
    if "rcnn" in family:
        options.append("model.proposals.training_count=100")
    length = ["--steps", steps, "--batch", 4, f"train.eval_every_steps={steps // 2}"]
    flags = ["--model", model, "--weights", "none", "--size", 96, "--device", DEVICE, *length]
    return boxwright("train", data, "--out", run, *flags, *options, *more, status=status)


def assert_it_learnt(run):
    losses = [event["loss"] for event in read_events(run, "train")]
    assert losses[-1] < 0.95 * losses[0]


@on_the_device
@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("family", MODELS)
def test_each_family_learns(family, kernels, outlined, tmp_path):
    train(outlined, tmp_path, family, kernels)
    assert_it_learnt(tmp_path)


@on_the_device
@pytest.mark.parametrize(
    "precision", ["fp32", "bf16", "fp16", pytest.param("tf32", marks=on_a_gpu)]
)
def test_each_precision_learns(precision, outlined, tmp_path):
    train(outlined, tmp_path, "dense", "--precision", precision)
    assert_it_learnt(tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["skipped_steps"] < 12


@on_the_device
@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("family", ["dense", "efficientdet", "centernet", "yolov3", "mask_rcnn"])
def test_a_deterministic_run_resumes_exactly(family, kernels, outlined, tmp_path):
    train(outlined, tmp_path / "a", family, "--deterministic", kernels, steps=8)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for later in checkpoints(tmp_path / "b")[1:]:
        later.unlink()
    train(outlined, tmp_path / "b", family, "--deterministic", kernels, steps=8)
    one, other = (checkpoints(tmp_path / run)[-1].read_bytes() for run in "ab")
    tensors = len(one) - 8 - int.from_bytes(one[:8], "little")
    assert hash(one[-tensors:]) == hash(other[-tensors:])


@on_the_device
def test_it_scores_and_predicts_as_the_cpu_does(detector, classifier, shapes):
    there, here = (["--device", device, "--precision", "fp32"] for device in (DEVICE, "cpu"))
    assert figures(detector, *here)["AP"] > 0.2
    for run, figure in ((detector, "AP"), (classifier, "top1")):
        assert figures(run, *there)[figure] == pytest.approx(figures(run, *here)[figure], abs=2e-3)
    image = sorted(shapes.glob("test/images/*.jpg"))[0]
    ours, theirs = (predict(detector, image, *flags)[0]["detections"] for flags in (there, here))
    assert ours[0]["box"] == pytest.approx(theirs[0]["box"], abs=0.1)


@on_a_gpu
@pytest.mark.alone
def test_too_large_a_batch_is_refused_with_one_that_fits():
    flags = ["bench", "--model", "retinanet_resnet50", "--size", 1024, "--steps", 1]
    message = boxwright(*flags, "--batch", 512, "augment.multi_scale=0.1", status=1).stderr
    batch = message.split("--batch ")[1].split()[0]
    boxwright(*flags, "--batch", batch, "augment.multi_scale=0.1")


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_without_a_gpu_its_flags_are_refused(shapes, tmp_path):
    for flags in (["--device", "cuda"], ["--gpus", 2], ["--precision", "tf32"]):
        message = refusal("train", shapes, "--out", tmp_path, *QUICK, *flags)
        assert "CUDA" in message or "GPUs" in message
    assert list(tmp_path.iterdir()) == []
