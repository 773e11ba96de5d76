"""Trains a YOLO model from random weights; writes its time, and its detections on the test images.

Ultralytics rewrites files in a data set, so give it a copy.
"""

import argparse
import json
import os
import time
from pathlib import Path

import torch
from ultralytics import YOLO


def coco_results(model: YOLO, images: Path, size: int) -> list[dict[str, object]]:
    results: list[dict[str, object]] = []
    for image in model.predict(images, imgsz=size, conf=0.001, stream=True, verbose=False):
        for x1, y1, x2, y2, score, label in image.boxes.data.tolist():
            results.append(
                {
                    "image_id": Path(image.path).name,
                    "category_id": int(label),
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "score": score,
                }
            )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--minutes", type=float, required=True)
    args = parser.parse_args()

    start = time.perf_counter()
    model = YOLO(f"{args.model}.yaml")
    # Give the peer every core, as we have.
    cores = len(os.sched_getaffinity(0))
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(cores))
    data = args.data / "data.yaml"
    hours = args.minutes / 60
    model.train(data=data, imgsz=args.size, time=hours, plots=False, project=args.out, name="run")
    seconds = time.perf_counter() - start

    best = YOLO(args.out / "run/weights/best.pt")
    results = coco_results(best, args.data / "images/test", args.size)
    (args.out / "detections.json").write_text(json.dumps(results))
    (args.out / "time.json").write_text(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main()
