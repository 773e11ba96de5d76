"""Installs the peers, runs them and Boxwright in turn, and prints the ratios.

Nothing else should run on the machine meanwhile.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BOXWRIGHT = ROOT / "build/bin/boxwright"
PEERS = ROOT / ".envs/peers"
STEP_CASES = [
    ("classifier_mobilenetv2", "mobilenetv2_100", 16, 320),
    ("classifier_resnet18", "resnet18", 16, 224),
]


def run(*command: object, env: dict[str, str] | None = None, cwd: Path | None = None) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, env=env, cwd=cwd)
    if result.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


def install_peers() -> None:
    wanted = ROOT / "bench/requirements.txt"
    installed = PEERS / "requirements.txt"
    if installed.exists() and installed.read_text() == wanted.read_text():
        return
    print(f"Installing the peers into {PEERS}", file=sys.stderr)
    run(sys.executable, "-m", "venv", "--clear", PEERS)
    run(PEERS / "bin/python", "-m", "pip", "install", "--requirement", wanted)
    installed.write_text(wanted.read_text())


def run_peer(script: str, *arguments: object, cwd: Path | None = None) -> str:
    # The peers get the allocator that Boxwright has.
    tuning = {"LD_PRELOAD": str(ROOT / ".envs/build/lib/libtcmalloc_minimal.so")}
    env = {**os.environ, **tuning, "YOLO_OFFLINE": "true"}
    return run(PEERS / "bin/python", ROOT / "bench/peers" / script, *arguments, env=env, cwd=cwd)


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def compare_steps(rounds: int) -> None:
    for model, peer_model, batch, size in STEP_CASES:
        shape = ["--batch", batch, "--size", size, "--classes", 1000, "--steps", 10]
        ours: list[dict[str, Any]] = []
        theirs: list[dict[str, Any]] = []
        for _ in range(rounds):
            ours.append(json.loads(run(BOXWRIGHT, "bench", "--model", model, *shape, "--json")))
            precision = ["--precision", ours[0]["precision"]]
            theirs.append(json.loads(run_peer("timm_steps.py", peer_model, *shape, *precision)))
        for key, unit in (("images_per_second", "images/s"), ("peak_rss_mb", "peak MB")):
            us, them = (statistics.median(one[key] for one in side) for side in (ours, theirs))
            case = f"{model}, {batch} x {size}, {ours[0]['precision']}"
            print_row(case, unit, f"{us:.1f}", f"{them:.1f}", f"{us / them:.2f}")


def compare_training(bccd: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        start = time.perf_counter()
        options = ["--model", "dense_mobilenetv2", "--weights", "none", "--size", 320]
        run(BOXWRIGHT, "train", bccd, "--out", work / "ours", *options)
        our_seconds = time.perf_counter() - start
        run_peer("ultralytics_voc.py", bccd, work, "--size", 320, "--epochs", 60, cwd=work)
        their_seconds = json.loads((work / "time.json").read_text())["seconds"]

        scored = ([work / "ours"], ["--truth", bccd, "--detections", work / "detections.json"])
        us, them = (json.loads(run(BOXWRIGHT, "eval", *what, "--json"))["AP"] for what in scored)
    case = "BCCD from random weights, against YOLO11n"
    ratio = our_seconds / their_seconds
    print_row(case, "seconds", f"{our_seconds:.0f}", f"{their_seconds:.0f}", f"{ratio:.2f}")
    print_row(case, "validation AP", f"{us:.3f}", f"{them:.3f}", f"{us / them:.2f}")


def seconds_of(work: Callable[[], object], rounds: int) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=rounds))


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
            print_row(case, "images/s", f"{us:.1f}", f"{them:.1f}", f"{us / them:.2f}")
        start_up = 1000 * seconds_of(lambda: run(BOXWRIGHT, "--version"), rounds)
        print_row("start-up", "ms", f"{start_up:.0f}", "", "")
        us, them = 1000 * ours(single), 1000 * theirs(single)
        print_row(
            "predict, one image", "ms, start to end", f"{us:.0f}", f"{them:.0f}", f"{us / them:.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side")
    parser.add_argument("--bccd", type=Path, help="the BCCD data set, to time whole runs too")
    parser.add_argument(
        "--predict", type=Path, nargs=2, metavar=("RUN", "JPEGS"), help="time only predict"
    )
    args = parser.parse_args()

    install_peers()
    print_row("Case", "Measure", "Boxwright", "Peer", "Ratio")
    print("|---|---|---|---|---|")
    if args.predict:
        compare_prediction(args.predict[0], args.predict[1].resolve(), args.rounds)
    else:
        compare_steps(args.rounds)
    if args.bccd:
        compare_training(args.bccd.resolve())


if __name__ == "__main__":
    main()
