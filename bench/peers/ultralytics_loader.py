"""Times the batches of Ultralytics' training loader, with its defaults, on one core."""

import argparse
import itertools
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from ultralytics import YOLO

WARMUP_STEPS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    for name in ("batch", "size", "steps"):
        parser.add_argument(f"--{name}", type=int, required=True)
    args = parser.parse_args()

    def time_loader(trainer: Any) -> None:
        batches = iter(trainer.train_loader)
        list(itertools.islice(batches, WARMUP_STEPS))
        start = time.perf_counter()
        count = sum(len(batch["img"]) for batch in itertools.islice(batches, args.steps))
        print("\n" + json.dumps({"images_per_second": count / (time.perf_counter() - start)}))
        sys.exit()

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    model = YOLO("yolo11n.yaml")
    model.add_callback("on_train_start", time_loader)
    data = args.data / "data.yaml"
    model.train(
        data=data, imgsz=args.size, batch=args.batch, workers=0, plots=False, project=Path.cwd()
    )


if __name__ == "__main__":
    main()
