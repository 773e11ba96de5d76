"""Speed on a GPU, beside compiled PyTorch. tools/cuda/check.py runs these."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import BOXWRIGHT, ROOT, print_ratio, print_row, run
from PIL import Image

CLASSES = 90
MODELS = {"efficientdet_d0": "effdet", "dense_mobilenetv2": "boxwright"}
KERNELS = {"usual kernels": "false", "untried kernels": "true"}


@dataclass
class Setting:
    device: str
    precision: str
    compiler: str
    batch: int
    size: int
    steps: int

    def flags(self) -> list[str]:
        names = ("device", "precision", "batch", "size", "steps")
        return [f"--{name}={getattr(self, name)}" for name in names]


def start_peer(model: str, setting: Setting) -> subprocess.Popen[str]:
    """It compiles, says so, and then waits for a line before it times anything."""
    script = [sys.executable, str(ROOT / "bench/peers/pytorch_steps.py"), MODELS[model], model]
    flags = [*setting.flags(), f"--classes={CLASSES}", f"--compile={setting.compiler}", "--wait"]
    pipe = subprocess.PIPE
    return subprocess.Popen(script + flags, stdin=pipe, stdout=pipe, text=True, process_group=0)


def our_steps(model: str, kernels: str, setting: Setting) -> float:
    flags = [*setting.flags(), f"--classes={CLASSES}", f"runtime.untried_kernels={kernels}"]
    result = json.loads(run(BOXWRIGHT, "bench", "--model", model, *flags, "--json"))
    return float(result["images_per_second"])


def time_steps(model: str, setting: Setting, rates: dict[str, float]) -> None:
    """Each figure is printed as it comes, so that none is lost if the peer fails."""
    for title, kernels in KERNELS.items():
        case = f"{model}, {setting.batch} x {setting.size}, {title}"
        rates[case] = our_steps(model, kernels, setting)
        print_row(case, "images/s", f"{rates[case]:.1f}", "", "")


def compare_with(peer: subprocess.Popen[str], rates: dict[str, float]) -> None:
    theirs = json.loads(peer.communicate("\n")[0].splitlines()[-1])["images_per_second"]
    for case, ours in rates.items():
        print_ratio(case, "images/s", ours, theirs)


def write_photos(folder: Path, count: int) -> None:
    """A YOLO set with COCO's usual image size, bytes in a file, and objects in an image."""

    def write(index: int) -> None:
        random = np.random.default_rng(index)
        split = folder / ("train" if index >= 8 else "val")
        pixels = Image.fromarray(random.integers(256, size=(160, 214, 3), dtype=np.uint8))
        pixels.resize((640, 480)).save(split / f"images/{index}.jpg", quality=85)
        boxes = np.hstack([random.uniform(0.25, 0.75, (8, 2)), random.uniform(0.05, 0.5, (8, 2))])
        lines = [
            " ".join(map(str, [(8 * index + row) % CLASSES, *box.round(4)]))
            for row, box in enumerate(boxes)
        ]
        (split / f"labels/{index}.txt").write_text("\n".join(lines))

    for name in ("train/images", "train/labels", "val/images", "val/labels"):
        (folder / name).mkdir(parents=True)
    (folder / "classes.txt").write_text("\n".join(f"class{i}" for i in range(CLASSES)))
    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(count)))


def time_from_files(photos: Path, setting: Setting) -> None:
    """Whole training, with no image kept decoded, over the run's second half."""
    steps = 4 * setting.steps
    for title, kernels in KERNELS.items():
        out = photos.with_name(f"run-{kernels}")
        flags = [flag for flag in setting.flags() if not flag.startswith("--steps")]
        flags += [f"--steps={steps}", f"train.eval_every_steps={steps}", "--weights=none"]
        flags += ["input.aspect=1", "data.cache_mb=0", f"runtime.untried_kernels={kernels}"]
        run(BOXWRIGHT, "train", photos, "--out", out, "--model=efficientdet_d0", *flags)
        events = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
        late = [one for one in events if one["event"] == "train" and 2 * one["step"] >= steps]
        images = (late[-1]["step"] - late[0]["step"]) * setting.batch
        rate = images / (late[-1]["seconds"] - late[0]["seconds"])
        print_row(f"efficientdet_d0 from JPEG files, {title}", "images/s", f"{rate:.1f}", "", "")
