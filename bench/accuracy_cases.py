"""What whole runs reach on real data: within a time, and once they are compressed."""

import json
import re
import statistics
import tempfile
from pathlib import Path

from harness import BOXWRIGHT, print_row, run, run_peer, seconds_of

OUR_DETECTORS = {
    "the default": [],
    "gfl_resnet18": ["--model", "gfl_resnet18"],
    "dfine_n from random weights": ["--model", "dfine_n", "--weights", "none", "--size", "320"],
}
PEER_DETECTORS = ["yolo11n", "yolo26n"]
FOLDS = 5
# Training's flags, and the exports to score.
COMPRESSIONS: dict[str, tuple[list[str], list[list[str]]]] = {
    "mobilenetv2": ([], [[], ["--int8"]]),
    "mobilenetv2, trained for int8": (["compress.quantize=true"], [["--int8"]]),
    "resnet18": (["--model=classifier_resnet18"], [[]]),
    "resnet18, 80% sparse": (["--model=classifier_resnet18", "compress.sparsity=0.8"], [[]]),
    "resnet18, 16 clusters": (["--model=classifier_resnet18", "compress.clusters=16"], [[]]),
}


def figure_of(name: str, *what: object) -> float:
    return float(json.loads(run(BOXWRIGHT, "eval", *what, "--json"))[name])


def train_ours(data: Path, work: Path, flags: list[str], minutes: float) -> tuple[float, float]:
    command = [BOXWRIGHT, "train", data, "--out", work / "run", f"--time={minutes}m", *flags]
    seconds = seconds_of(lambda: run(*command), rounds=1)
    return seconds, figure_of("AP", work / "run", "--split=test")


def train_peer(data: Path, work: Path, model: str, minutes: float) -> tuple[float, float]:
    """Its usual 640 px would leave it only a few epochs."""
    copy = work / "data"
    run(BOXWRIGHT, "data", "convert", data, "--to=yolo", "--out", copy)
    flags = ["--size=320", f"--minutes={minutes}"]
    run_peer("ultralytics_train.py", model, copy, work, *flags, cwd=work)
    scored = ["--truth", copy, "--detections", work / "detections.json", "--split=test"]
    return json.loads((work / "time.json").read_text())["seconds"], figure_of("AP", *scored)


def compare_accuracy(data: Path, minutes: float, only: str) -> None:
    for model in [*OUR_DETECTORS, *PEER_DETECTORS]:
        if not re.search(only, model):
            continue
        with tempfile.TemporaryDirectory() as name:
            if model in OUR_DETECTORS:
                seconds, score = train_ours(data, Path(name), OUR_DETECTORS[model], minutes)
                cells = (f"{score:.3f}", "")
            else:
                seconds, score = train_peer(data, Path(name), model, minutes)
                cells = ("", f"{score:.3f}")
        print_row(f"{model}, {seconds:.0f} s", "test AP", *cells, "")


def write_fold(classes: Path, fold: int, out: Path) -> None:
    for index, image in enumerate(sorted(classes.glob("*/*.jpg"))):
        link = out / ("val" if index % FOLDS == fold else "train") / image.relative_to(classes)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(image)


def score_fold(data: Path, work: Path, flags: list[str], exports: list[list[str]]) -> list[float]:
    """Only the last step is evaluated, so the images that score a model do not select it."""
    run(BOXWRIGHT, "train", data, "--out", work / "run", "train.eval_every_steps=1000000", *flags)
    scores = []
    for export_flags in exports:
        file = work / "model.onnx"
        run(BOXWRIGHT, "export", work / "run", "--out", file, "--overwrite", *export_flags)
        scores.append(figure_of("top1", file, data))
    return scores


def compare_compression(classes: Path, only: str) -> None:
    for case, (flags, exports) in COMPRESSIONS.items():
        if not re.search(only, case):
            continue
        folds = []
        for fold in range(FOLDS):
            with tempfile.TemporaryDirectory() as name:
                write_fold(classes, fold, Path(name) / "data")
                folds.append(score_fold(Path(name) / "data", Path(name), flags, exports))
        for export_flags, scores in zip(exports, zip(*folds, strict=True), strict=True):
            mean = f"{statistics.mean(scores):.4f}"
            print_row(" ".join([case, *export_flags]), f"top-1 over {FOLDS} folds", mean, "", "")
