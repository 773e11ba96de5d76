"""Trains YOLO11n from random weights on a Pascal VOC set; writes its time and its detections.

Ultralytics rewrites files in a data set, so it trains on a converted copy.
"""

import argparse
import json
import os
import shutil
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import torch
from ultralytics import YOLO


def class_names(voc: Path) -> list[str]:
    files = (voc / "Annotations").glob("*.xml")
    return sorted({item.findtext("name", "") for f in files for item in ET.parse(f).iter("object")})


def label_lines(annotation: Path, names: list[str]) -> list[str]:
    root = ET.parse(annotation)
    width, height = (float(root.findtext(f"size/{side}", "")) for side in ("width", "height"))
    lines = []
    for item in root.iter("object"):
        x1, y1, x2, y2 = (
            float(item.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")
        )
        if x2 > x1 and y2 > y1:
            centre = f"{(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height}"
            extent = f"{(x2 - x1) / width} {(y2 - y1) / height}"
            lines.append(f"{names.index(item.findtext('name', ''))} {centre} {extent}\n")
    return lines


def copy_as_yolo(voc: Path, copy: Path) -> Path:
    names = class_names(voc)
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (copy / split / kind).mkdir(parents=True)
        for stem in (voc / "ImageSets/Main" / f"{split}.txt").read_text().split():
            shutil.copyfile(voc / f"JPEGImages/{stem}.jpg", copy / split / f"images/{stem}.jpg")
            lines = label_lines(voc / f"Annotations/{stem}.xml", names)
            (copy / split / f"labels/{stem}.txt").write_text("".join(lines))
    description = {"path": str(copy), "train": "train/images", "val": "val/images", "names": names}
    (copy / "data.yaml").write_text(json.dumps(description))
    return copy / "data.yaml"


def coco_results(model: YOLO, images: Path, size: int) -> list[dict[str, object]]:
    results: list[dict[str, object]] = []
    for image in model.predict(images, imgsz=size, conf=0.001, stream=True, verbose=False):
        for x1, y1, x2, y2, score, label in image.boxes.data.tolist():
            results.append(
                {
                    "image_id": Path(image.path).stem,
                    "category_id": int(label) + 1,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "score": score,
                }
            )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--epochs", type=int, required=True)
    args = parser.parse_args()

    data = copy_as_yolo(args.voc, args.out / "data")
    start = time.perf_counter()
    model = YOLO("yolo11n.yaml")
    # Give the peer every core, as we have.
    cores = len(os.sched_getaffinity(0))
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(cores))
    model.train(data=data, imgsz=args.size, epochs=args.epochs, project=args.out, name="run")
    seconds = time.perf_counter() - start

    best = YOLO(args.out / "run/weights/best.pt")
    results = coco_results(best, args.out / "data/val/images", args.size)
    (args.out / "detections.json").write_text(json.dumps(results))
    (args.out / "time.json").write_text(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main()
