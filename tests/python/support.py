import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build/bin"
HAS_GPU = (ROOT / "build/.for-cuda").exists() and Path("/dev/nvidiactl").exists()
FIGURES = [
    *("AP", "AP50", "AP75", "APs", "APm", "APl"),
    *("AR1", "AR10", "AR100", "ARs", "ARm", "ARl"),
]
QUICK = ["--weights", "none", "--size", "32", "--steps", "1", "--batch", "2"]
NARROW = "model.backbone.width=0.35"
FEW_REGIONS = ["model.regions.samples=32", "model.proposals.count=50", "model.proposals.width=32"]
SMALL_HEADS = [*FEW_REGIONS, "model.neck.width=32", "model.regions.width=64"]
FAMILIES = {
    "ssd": ["ssd_mobilenetv1", NARROW, "augment.multi_scale=0.3"],
    "ssdlite": ["ssdlite_mobilenetv3_small", "augment.framing=ssd", "model.loss.box=diou"],
    "ssd_fpnlite": ["ssd_fpnlite_mobilenetv2", NARROW, "model.padding=same", "model.nms=soft"],
    "retinanet": ["retinanet_resnet18", NARROW, "model.neck.width=32", "model.head.depth=1"],
    "efficientdet": ["efficientdet_d0", NARROW, "augment.framing=jitter", "augment.mixup=0.2"],
    "centernet": ["centernet_mobilenetv2", NARROW, "model.width=16", "augment.jpeg=0.3"],
    "yolov3": ["yolov3_mobilenetv2", NARROW, "model.width=16", "optimizer.lr=0.01"],
    "dfine": [
        *("dfine_n", NARROW, "model.width=64", "model.queries=20"),
        *("model.denoising.pairs=10", "optimizer.lr=0.003"),
    ],
    "faster_rcnn": ["faster_rcnn_mobilenetv2", NARROW, *SMALL_HEADS, "model.nms=soft"],
    "faster_rcnn_c4": [
        "faster_rcnn_c4_mobilenetv2",
        NARROW,
        *FEW_REGIONS,
        "model.regions.side=4",
        "optimizer.lr=0.003",
    ],
    "cascade_rcnn": ["cascade_rcnn_mobilenetv2", NARROW, *SMALL_HEADS, "model.crops.aligned=false"],
    "mask_rcnn": [
        *("mask_rcnn_mobilenetv2", NARROW, *SMALL_HEADS, "model.mask.width=16"),
        *("input.short_side=64", "augment.quarter_turn=0.3"),
    ],
}


def boxwright(*arguments, status=0, env=None, cwd=None):
    result = subprocess.run(
        [PROGRAMS / "boxwright", *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **(env or {})},
        cwd=cwd,
    )
    assert result.returncode == status, result.stderr
    return result


def start(arguments, **keywords):
    words = [PROGRAMS / "boxwright", *map(str, arguments)]
    return subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **keywords
    )


def checkpoints(run):
    return sorted(run.glob("checkpoints/step-*.safetensors"))


def wait_until(condition, process):
    while not condition() and process.poll() is None:
        time.sleep(0.001)


def refusal(*arguments, **keywords):
    result = boxwright(*arguments, status=2, **keywords)
    assert result.stdout == ""
    return result.stderr


def figures(*arguments):
    return json.loads(boxwright("eval", *arguments, "--json").stdout)


def predict(*arguments, status=0):
    output = boxwright("predict", *arguments, "--json", status=status).stdout
    return [json.loads(line) for line in output.splitlines()]


def check(*arguments, status=0):
    return json.loads(boxwright("data", "check", *arguments, "--json", status=status).stdout)


def read_events(run, kind=None):
    events = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    return [event for event in events if kind in (None, event["event"])]


def public_data(name):
    if "BOXWRIGHT_TEST_DATA" not in os.environ:
        pytest.skip("BOXWRIGHT_TEST_DATA is not set")
    return Path(os.environ["BOXWRIGHT_TEST_DATA"]) / name


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def write_noise(path, seed, size=(64, 48), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)
    Image.fromarray(pixels).save(path, **options)
    return path
