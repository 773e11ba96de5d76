import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build/bin"
FIGURES = [
    *("AP", "AP50", "AP75", "APs", "APm", "APl"),
    *("AR1", "AR10", "AR100", "ARs", "ARm", "ARl"),
]
QUICK = ["--weights", "none", "--size", "32", "--steps", "1", "--batch", "2"]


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
