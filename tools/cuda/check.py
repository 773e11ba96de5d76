"""Runs the GPU's tests and benchmarks from an unpacked bundle, in under ten minutes.

Run it with the Python that has PyTorch's wheel and torchvision. --rehearse needs no GPU.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "bench"))

import gpu_cases  # noqa: E402
from harness import print_row  # noqa: E402

UNIT_TESTS = "*ConvChain*:*MaxPool*:*Focal*:*Fuse*:*Match*:*Nms*:*RoiAlign*:*OnADevice*"


def link_wheels() -> None:
    """The programs look for PyTorch's libraries, and CUDA's, under this name."""
    torch = metadata.distribution("torch")
    wanted = (ROOT / "torch-version").read_text()
    if torch.version.split("+")[0] != wanted:
        sys.exit(f"The bundle was built for PyTorch {wanted}, and this is {torch.version}.")
    (ROOT / "wheels").unlink(missing_ok=True)
    (ROOT / "wheels").symlink_to(str(torch.locate_file("")))


class Stages:
    """Each has until its own moment, so that one that fails or hangs costs no other its turn."""

    def __init__(self, slowness: int) -> None:
        self.start = time.monotonic()
        self.slowness = slowness
        self.failed: list[str] = []
        signal.signal(signal.SIGALRM, lambda *_: sys.exit("out of time"))

    def run(self, title: str, by_second: int, work: Callable[[], object]) -> None:
        signal.alarm(max(round(self.start + by_second * self.slowness - time.monotonic()), 1))
        try:
            work()
        except (Exception, SystemExit) as error:
            print(f"FAILED: {title}: {error}", flush=True)
            self.failed.append(title)
        signal.alarm(0)


def end(process: subprocess.Popen[bytes] | subprocess.Popen[str]) -> None:
    """With its children, which would go on using the GPU."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def wait_for(process: subprocess.Popen[bytes]) -> None:
    try:
        if process.wait() != 0:
            sys.exit(f"status {process.returncode}")
    finally:
        end(process)


def pytest(*flags: str) -> None:
    command = [sys.executable, "-m", "pytest", "tests/python/test_gpu.py", "--tb=short", *flags]
    wait_for(subprocess.Popen(command, cwd=ROOT, process_group=0))


def wait_until_compiled(peer: subprocess.Popen[str]) -> None:
    try:
        if peer.stdout is None or "ready\n" not in peer.stdout:
            sys.exit("it ended early")
    except SystemExit:
        end(peer)
        raise


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="run it all, small, on the CPU")
    rehearses = parser.parse_args().rehearse
    setting = (
        gpu_cases.Setting("cpu", "fp32", "eager", batch=2, size=128, steps=5)
        if rehearses
        else gpu_cases.Setting("cuda", "bf16", "inductor", batch=64, size=512, steps=20)
    )
    link_wheels()
    os.environ.update(PYTHONPATH=str(ROOT / "site"), BOXWRIGHT_TEST_DEVICE=setting.device)
    stages = Stages(slowness=4 if rehearses else 1)

    # The peers compile while the tests run, and nothing is timed until all that is over.
    peers = {model: gpu_cases.start_peer(model, setting) for model in gpu_cases.MODELS}
    unit_flags = [f"--gtest_filter={UNIT_TESTS}", "--gtest_brief=1"]
    unit_tests = subprocess.Popen([ROOT / "build/bin/unit_tests", *unit_flags], process_group=0)
    workers = f"--numprocesses={max(len(os.sched_getaffinity(0)) // 3, 1)}"
    stages.run("commands", 300, partial(pytest, workers, "-m", "not alone"))
    stages.run("kernels and graphs", 320, partial(wait_for, unit_tests))
    with tempfile.TemporaryDirectory() as name:
        photos = Path(name) / "photos"
        gpu_cases.write_photos(photos, 8 + 16 * setting.batch)
        for model, peer in peers.items():
            stages.run(f"compiling the peer of {model}", 400, partial(wait_until_compiled, peer))
        print_row("Case", "Measure", "Boxwright", "Peer", "Ratio")
        print("|---|---|---|---|---|")
        stages.run("from files", 470, partial(gpu_cases.time_from_files, photos, setting))
    for by_second, (model, peer) in zip((515, 545), peers.items(), strict=True):
        rates: dict[str, float] = {}
        stages.run(model, by_second - 10, partial(gpu_cases.time_steps, model, setting, rates))
        stages.run(f"the peer of {model}", by_second, partial(gpu_cases.compare_with, peer, rates))
        end(peer)
    stages.run("out of memory", 585, partial(pytest, "-m", "alone"))
    print(f"Failed: {', '.join(stages.failed)}" if stages.failed else "All passed", end="")
    print(f", in {time.monotonic() - stages.start:.0f} s")
    return 1 if stages.failed else 0


if __name__ == "__main__":
    sys.exit(main())
