"""Beside the real API. BOXWRIGHT_TFOD_PYTHON names a Python that can import it."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from references import probe
from support import boxwright, predict, public_data, read_events, write

SIZE = 256
COUNTS = [3, 0, 5, 1]
CLASSES = ["ant", "bee", "cat"]
CONFIGS = {
    "ssd": "ssd_mobilenet_v2_320x320",
    "fpnlite": "ssd_mobilenet_v2_fpnlite_320x320",
    "mobilenet_v1_fpn": "ssd_mobilenet_v1_fpn_640x640",
    "resnet_fpn": "ssd_resnet50_v1_fpn_640x640",
    "efficientdet": "ssd_efficientdet_d0_512x512",
}

pytestmark = pytest.mark.skipif(
    "BOXWRIGHT_TFOD_PYTHON" not in os.environ, reason="BOXWRIGHT_TFOD_PYTHON is not set"
)


def in_api(*arguments):
    result = subprocess.run(
        [os.environ["BOXWRIGHT_TFOD_PYTHON"], *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Images that need no resizing, as a data set and as one batch."""
    folder = tmp_path_factory.mktemp("batch")
    random = np.random.default_rng(0)
    coarse = random.integers(256, size=(len(COUNTS), 24, 24, 3), dtype=np.uint8)
    images = np.stack([Image.fromarray(one).resize((SIZE, SIZE)) for one in coarse])
    corners = random.uniform(0, 120, (len(COUNTS), max(COUNTS), 2))
    sides = random.uniform(20, 130, corners.shape)
    labels = random.integers(len(CLASSES), size=corners.shape[:2])
    boxes = np.concatenate([corners, corners + sides], 2).astype(np.float32)
    np.savez(folder / "batch.npz", images=images, boxes=boxes, labels=labels, counts=COUNTS)
    objects = [
        {
            "image_id": i,
            "category_id": int(labels[i, j]) + 1,
            "bbox": [*corners[i, j], *sides[i, j]],
        }
        for i, count in enumerate(COUNTS)
        for j in range(count)
    ]
    coco = {
        "images": [{"id": i, "file_name": f"{i}.png"} for i in range(len(COUNTS))],
        "annotations": [{"id": i, **one} for i, one in enumerate(objects)],
        "categories": [{"id": i + 1, "name": name} for i, name in enumerate(CLASSES)],
    }
    for name, pixels in (("coco", images), ("other", 255 - images)):
        write(folder / name / "labels.json", coco)
        for index, image in enumerate(pixels):
            Image.fromarray(image).save(folder / name / f"{index}.png")
        boxwright(
            "data",
            "convert",
            folder / name,
            "--to",
            "tfrecord",
            "--out",
            folder / f"{name}_records",
        )
    return folder


@pytest.fixture(scope="module", params=CONFIGS)
def project(request, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    resizer = "model.ssd.image_resizer.*"
    sides = (
        ("min_dimension", "max_dimension")
        if request.param == "efficientdet"
        else ("height", "width")
    )
    boxwright(
        *("config", "--out", folder / "pipeline.config", "--config"),
        public_data(f"tfod/tf2/{CONFIGS[request.param]}_coco17_tpu-8.config"),
        *(f"{resizer}.{side}={SIZE}" for side in sides),
        *(f"num_classes={len(CLASSES)}", f"batch_size={len(COUNTS)}", "learning_rate=0.002"),
        *("train_config.data_augmentation_options=[]", "use_bfloat16=false"),
        *(
            f"train_input_path={data}/coco_records/all*",
            f"eval_input_path={data}/other_records/all*",
        ),
        f"label_map_path={data}/coco_records/label_map.pbtxt",
        *(f"fine_tune_checkpoint={folder}/checkpoint/ckpt-1", "fine_tune_checkpoint_type=full"),
    )
    script = Path(__file__).with_name("tfod_reference.py")
    in_api(script, folder / "pipeline.config", data / "batch.npz", folder)
    return folder, np.load(folder / "answers.npz")


def train(folder, run, *more):
    flags = ["--config", folder / "pipeline.config", "--out", run, "--precision", "fp32"]
    return boxwright("train", *flags, *more)


def test_anchors_and_losses_match_over_two_steps(project, data, tmp_path):
    folder, theirs = project
    # After one update, TensorFlow's two sets of kernels differ from each other by 6e-4.
    for steps, tolerance in ((1, 1e-4), (2, 3e-3)):
        train(folder, tmp_path / f"run{steps}", "--steps", steps, f"train.eval_every_steps={steps}")
        (event,) = read_events(tmp_path / f"run{steps}", "train")
        ours = [event["losses"][name] for name in ("class", "box", "regularization")]
        np.testing.assert_allclose(ours, theirs["losses"][:steps].mean(0), rtol=tolerance)

    batch = {name: torch.tensor(value) for name, value in np.load(data / "batch.npz").items()}
    outputs = probe(tmp_path, "fp32", "eval", batch, f"model.weights={tmp_path / 'run1'}")
    np.testing.assert_allclose(outputs["anchors"], theirs["anchors"], atol=1e-3)


@pytest.mark.parametrize("is_exported", [False, True])
def test_detections_match(project, data, tmp_path, is_exported):
    model, theirs = project
    if is_exported:
        boxwright("export", model, "--out", model := tmp_path / "model.onnx")
    lines = predict(model, data / "coco", "--threshold", 0, "--precision", "fp32")
    assert len(lines) == len(COUNTS)
    for index, line in enumerate(lines):
        ours = np.array(
            [
                [*np.divide(one["box"], SIZE), one["score"], CLASSES.index(one["class"])]
                for one in line["detections"]
            ]
        )
        expected = np.column_stack(
            [theirs["boxes"][index] / SIZE, theirs["scores"][index], theirs["labels"][index]]
        )
        assert ours.shape == expected.shape
        # Of two scores that agree to six digits, rounding decides which survives.
        assert (np.abs(expected[:, None] - ours).max(2).min(1) > 1e-3).sum() <= 1


@pytest.mark.parametrize("kind", ["classification", "detection"])
def test_part_of_a_checkpoint_starts_a_model_with_other_classes(project, shapes, tmp_path, kind):
    folder = project[0]
    prefix = folder / ("classifier" if kind == "classification" else "checkpoint") / "ckpt-1"
    start = [f"fine_tune_checkpoint={prefix}", f"fine_tune_checkpoint_type={kind}"]
    result = train(
        folder, tmp_path, shapes, "--steps", 1, *start, "label_map_path=", "data.val_every=20"
    )
    assert "from the TensorFlow checkpoint" in result.stderr
    assert "the rest random" in result.stderr


def test_it_parses_every_config_that_we_write(tmp_path):
    originals = public_data("tfod").glob("*/*.config")
    wanted = [file for file in originals if not re.search("kpts|deepmac|quantized", file.name)]
    for file in wanted:
        boxwright("config", "--config", file, "--out", tmp_path / file.name)
    code = """import sys
from object_detection.utils.config_util import get_configs_from_pipeline_file as read
for original, ours in zip(sys.argv[1::2], sys.argv[2::2]):
    assert read(original) == read(ours), original"""
    in_api("-c", code, *(path for file in wanted for path in (file, tmp_path / file.name)))
