"""Every published pipeline.config takes a training step, or is refused by name."""

import os
import re
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file
from support import boxwright, read_events, refusal

FILES = sorted(Path(os.environ.get("BOXWRIGHT_TEST_DATA", "none")).glob("tfod/*/*.config"))
REFUSED = {"kpts": "keypoint", "deepmac": "deepmac"}
SMALL = "user/|_d0_|v2_320|fpnlite_320|ssd_inception|quantized|net_v1_pets|rcnn_resnet50_v1_640"


def name_of(file):
    return f"{file.parent.name}/{file.stem}"


def cause_of(file):
    return next((cause for word, cause in REFUSED.items() if word in file.name), None)


def smaller(file):
    text = file.read_text()
    sides = (
        ("height", "width") if "fixed_shape_resizer" in text else ("min_dimension", "max_dimension")
    )
    family = re.search(r"model\s*{\s*(\w+)", text)[1]
    overrides = [f"model.{family}.image_resizer.*.{side}=128" for side in sides]
    if family == "faster_rcnn":
        fewer = ("first_stage_max_proposals", "second_stage_batch_size")
        overrides += [f"model.faster_rcnn.{name}=8" for name in fewer]
    return overrides


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "few"
    boxwright("data", "generate", "--out", folder, "--images", 10, "--outlines")
    return folder


@pytest.mark.parametrize("file", [file for file in FILES if not cause_of(file)], ids=name_of)
def test_it_translates_to_options_that_read_back(file, tmp_path):
    options = boxwright("config", "--config", file).stdout
    (tmp_path / "options.yaml").write_text(options)
    assert boxwright("config", "--config", tmp_path / "options.yaml").stdout == options


@pytest.mark.parametrize(
    "file",
    [
        pytest.param(
            file, id=name_of(file), marks=[] if re.search(SMALL, str(file)) else pytest.mark.slow
        )
        for file in FILES
        if not cause_of(file)
    ],
)
def test_it_takes_a_step(file, few, tmp_path):
    flags = ["--config", file, "--out", tmp_path, "--weights", "none", "--steps", 1, "batch_size=2"]
    boxwright("train", few, *flags, *smaller(file))
    (event,) = read_events(tmp_path, "train")
    assert 0 < sum(event["losses"].values()) < float("inf")
    for weights in tmp_path.rglob("*.safetensors"):
        weights.unlink()  # All of them would fill a disk.


@pytest.mark.parametrize("file", [file for file in FILES if cause_of(file)], ids=name_of)
def test_it_is_refused_by_name_and_line(file):
    line, name = re.search(r"\.config:(\d+): (\S+)", refusal("config", "--config", file)).groups()
    assert cause_of(file) in name
    assert cause_of(file) in file.read_text().splitlines()[int(line) - 1]


# The API's own networks have so many values in their kernels.
@pytest.mark.parametrize(
    ("backbone", "count"),
    [
        ("inception_v2", 10143384),
        ("hourglass52 model.backbone.width=0.5", 23405760),
        pytest.param("hourglass104", 187582848, marks=pytest.mark.slow),
    ],
)
def test_a_backbone_that_timm_lacks_has_the_apis_size(backbone, count, few, tmp_path):
    boxwright(
        "train",
        few,
        "--out",
        tmp_path,
        "--model",
        *f"centernet_{backbone}".split(),
        "--weights",
        "none",
        "--size",
        128,
        "--steps",
        1,
        "--batch",
        2,
    )
    weights = load_file(tmp_path / "model.safetensors")
    shutil.rmtree(tmp_path)
    assert (
        sum(
            one.numel()
            for name, one in weights.items()
            if name.startswith("backbone.") and one.dim() == 4
        )
        == count
    )
