"""Runs Boxwright and the peers, and prints their figures."""

import os
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BOXWRIGHT = ROOT / "build/bin/boxwright"
PEERS = ROOT / ".envs/peers"
SAME_ALLOCATOR = {"LD_PRELOAD": str(ROOT / ".envs/build/lib/libtcmalloc_minimal.so")}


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
    env = {**os.environ, **SAME_ALLOCATOR, "YOLO_OFFLINE": "true"}
    return run(PEERS / "bin/python", ROOT / "bench/peers" / script, *arguments, env=env, cwd=cwd)


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_ratio(case: str, measure: str, ours: float, theirs: float, places: int = 1) -> None:
    print_row(case, measure, f"{ours:.{places}f}", f"{theirs:.{places}f}", f"{ours / theirs:.2f}")


def seconds_of(work: Callable[[], object], rounds: int) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=rounds))


def seconds_and_megabytes(*command: object) -> tuple[float, float]:
    """Of a whole process."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([str(word) for word in command], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def median_cost(command: Sequence[object], rounds: int) -> list[float]:
    costs = [seconds_and_megabytes(*command) for _ in range(rounds)]
    return [statistics.median(values) for values in zip(*costs, strict=True)]
