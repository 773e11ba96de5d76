"""Installs the peers, runs them and Boxwright in turn, and prints the ratios.

Nothing else should run on the machine meanwhile.
"""

import argparse
import json
import os
import re
import statistics
import tempfile
from pathlib import Path
from typing import Any

from accuracy_cases import compare_accuracy, compare_compression
from data_cases import compare_loaders, compare_opening
from harness import (
    BOXWRIGHT,
    ROOT,
    SAME_ALLOCATOR,
    install_peers,
    print_ratio,
    print_row,
    run,
    run_peer,
    seconds_of,
)
from scoring_cases import compare_scoring

# Our model, the peer's, then the batch, size, classes and steps.
STEP_CASES = [
    ("classifier_mobilenetv2", "timm mobilenetv2_100", 16, 320, 1000, 10),
    ("classifier_resnet18", "timm resnet18", 16, 224, 1000, 10),
    ("efficientdet_d0", "effdet efficientdet_d0", 8, 512, 90, 5),
    ("ssdlite_mobilenetv3_reduced", "torchvision ssdlite320_mobilenet_v3_large", 16, 320, 90, 10),
    ("dfine_n", "transformers dfine-nano", 8, 640, 80, 5),
    ("retinanet_resnet50", "torchvision retinanet_resnet50_fpn", 4, 512, 90, 3),
    ("faster_rcnn_resnet50", "torchvision fasterrcnn_resnet50_fpn", 4, 512, 90, 3),
    ("mask_rcnn_resnet50", "torchvision maskrcnn_resnet50_fpn", 4, 512, 90, 3),
]


def compare_steps(rounds: int, only: str) -> None:
    for model, peer, batch, size, classes, steps in STEP_CASES:
        if not re.search(only, model):
            continue
        shape = ["--batch", batch, "--size", size, "--classes", classes, "--steps", steps]
        ours: list[dict[str, Any]] = []
        theirs: list[dict[str, Any]] = []
        for _ in range(rounds):
            ours.append(json.loads(run(BOXWRIGHT, "bench", "--model", model, *shape, "--json")))
            precision = ["--precision", ours[0]["precision"]]
            theirs.append(
                json.loads(run_peer("pytorch_steps.py", *peer.split(), *shape, *precision))
            )
        for key, unit in (("images_per_second", "images/s"), ("peak_rss_mb", "peak MB")):
            us, them = (statistics.median(one[key] for one in side) for side in (ours, theirs))
            case = f"{model}, {batch} x {size}, {ours[0]['precision']}"
            print_ratio(case, unit, us, them, places=2)


def compare_ranks(data: Path, rounds: int) -> None:
    """Whole steps from files. Each rank has one core, its loader included, and 8 images."""
    steps = 30

    def rate(ranks: int) -> float:
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:ranks]))
        flags = ["--weights", "none", "--threads", 1, "--ranks", ranks, "--batch", 8 * ranks]
        flags += ["--steps", steps, f"train.eval_every_steps={steps}"]
        with tempfile.TemporaryDirectory() as name:
            run("taskset", "-c", cores, BOXWRIGHT, "train", data, "--out", name, *flags)
            events = map(json.loads, (Path(name) / "metrics.jsonl").read_text().splitlines())
            first, *_, last = (one for one in events if one["event"] == "train")
        return float(
            8 * ranks * (last["step"] - first["step"]) / (last["seconds"] - first["seconds"])
        )

    turns = [(rate(2), rate(1)) for _ in range(rounds)]
    two, one = map(statistics.median, zip(*turns, strict=True))
    print_ratio("two ranks, against one", "images/s", two, one)


def compare_tfod(config: Path, rounds: int) -> None:
    """Both sides read and augment the config's records. The API has the better of its kernels."""
    steps = 30
    peer = (os.environ["BOXWRIGHT_TFOD_PYTHON"], ROOT / "bench/peers/tfod_steps.py", config, steps)
    ours: list[float] = []
    theirs: dict[str, list[float]] = {"0": [], "1": []}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as name:
            flags = ["--weights", "none", "--steps", 2 * steps, f"train.eval_every_steps={steps}"]
            run(BOXWRIGHT, "train", "--config", config, "--out", name, *flags)
            events = map(json.loads, (Path(name) / "metrics.jsonl").read_text().splitlines())
            speeds = [one["images_per_second"] for one in events if one["event"] == "train"]
            options = (Path(name) / "config.yaml").read_text()
        batch = int(re.findall(r"^  batch: (\d+)", options, re.MULTILINE)[0])
        ours.append(statistics.median(speeds) / batch)
        for with_onednn, rates in theirs.items():
            env = {**os.environ, **SAME_ALLOCATOR, "TF_ENABLE_ONEDNN_OPTS": with_onednn}
            rates.append(float(run(*peer, env=env)))
    best = max(statistics.median(rates) for rates in theirs.values())
    print_ratio(f"{config.name}, against the API", "steps/s", statistics.median(ours), best, 2)


def compare_prediction(model: Path, photos: Path, rounds: int) -> None:
    """Times whole processes, on a folder and on its first image alone."""
    threads = ["--threads", len(os.sched_getaffinity(0))]
    images = sorted(photos.glob("*.jpg"))
    with tempfile.TemporaryDirectory() as name:
        export, single = Path(name) / "model.onnx", Path(name) / "single"
        run(BOXWRIGHT, "export", model, "--out", export)
        single.mkdir()
        (single / images[0].name).symlink_to(images[0])

        def ours(folder: Path) -> float:
            return seconds_of(lambda: run(BOXWRIGHT, "predict", model, folder, "--json"), rounds)

        def theirs(folder: Path, *flags: str) -> float:
            arguments = (export, folder, *threads, *flags)
            return seconds_of(lambda: run_peer("onnxruntime_folder.py", *arguments), rounds)

        us = len(images) / ours(photos)
        for peer, flags in (("a plain script", []), ("a script with a thread pool", ["--pool"])):
            them = len(images) / theirs(photos, *flags)
            case = f"predict, {len(images)} images, against {peer}"
            print_ratio(case, "images/s", us, them)
        start_up = 1000 * seconds_of(lambda: run(BOXWRIGHT, "models"), rounds)
        print_row("start-up", "ms", f"{start_up:.0f}", "", "")
        us, them = 1000 * ours(single), 1000 * theirs(single)
        print_ratio("predict, one image", "ms, start to end", us, them, places=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side")
    parser.add_argument("--models", default="", metavar="REGEX", help="only these cases")
    parser.add_argument("--accuracy", type=Path, metavar="DATA", help="only runs of --minutes")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--compression", type=Path, metavar="CLASSES", help="only its cost")
    parser.add_argument(
        "--predict", type=Path, nargs=2, metavar=("RUN", "JPEGS"), help="time only predict"
    )
    parser.add_argument("--opening", action="store_true", help="time only large COCO files")
    parser.add_argument("--scoring", action="store_true", help="time only COCO evaluation")
    parser.add_argument("--loader", type=Path, metavar="YOLO", help="time only the loader")
    parser.add_argument("--tfod", type=Path, metavar="CONFIG", help="time only a pipeline.config")
    parser.add_argument("--ranks", type=Path, metavar="DATA", help="time only two ranks and one")
    args = parser.parse_args()

    if not (args.ranks or args.compression):
        install_peers()
    print_row("Case", "Measure", "Boxwright", "Peer", "Ratio")
    print("|---|---|---|---|---|")
    if args.predict:
        compare_prediction(args.predict[0], args.predict[1].resolve(), args.rounds)
    elif args.accuracy:
        compare_accuracy(args.accuracy.resolve(), args.minutes, args.models)
    elif args.compression:
        compare_compression(args.compression.resolve(), args.models)
    elif args.tfod:
        compare_tfod(args.tfod, args.rounds)
    elif args.ranks:
        compare_ranks(args.ranks, args.rounds)
    elif args.opening:
        compare_opening(args.rounds)
    elif args.scoring:
        compare_scoring(args.rounds)
    elif args.loader:
        compare_loaders(args.loader.resolve(), args.rounds)
    else:
        compare_steps(args.rounds, args.models)


if __name__ == "__main__":
    main()
