"""Opening large COCO files beside pycocotools, and the loader beside Ultralytics'."""

import json
import random
import shutil
import statistics
import tempfile
from pathlib import Path

from harness import (
    BOXWRIGHT,
    PEERS,
    median_cost,
    print_ratio,
    print_row,
    run,
    run_peer,
    seconds_and_megabytes,
)

OPEN_IN_PYCOCOTOOLS = "import sys, pycocotools.coco as p; p.COCO(sys.argv[1])"
# Ultralytics' defaults.
AUGMENTATION = {"mosaic": 1, "mosaic_until": 1, "zoom": 1.5, "saturation": 0.7, "brightness": 0.4}


def write_coco(file: Path, images: int, objects: int, corners: int) -> None:
    chance = random.Random(0)

    def pixels(count: int) -> list[float]:
        return [round(chance.uniform(1, 240), 2) for _ in range(count)]

    shapes = [
        json.dumps({"segmentation": [pixels(2 * corners)] if corners else [], "bbox": pixels(4)})
        for _ in range(10000)
    ]
    with file.open("w") as out:
        categories = [{"id": i, "name": f"class {i}"} for i in range(1, 81)]
        out.write(f'{{"categories": {json.dumps(categories)}, "images": [')
        for i in range(images):
            image = {"id": i, "file_name": f"{i:012}.jpg", "width": 640, "height": 480}
            out.write(", " * (i > 0) + json.dumps(image))
        out.write('], "annotations": [')
        for i in range(objects):
            out.write(
                f'{", " * (i > 0)}{chance.choice(shapes)[:-1]}, "id": {i}, "iscrowd": 0, '
                f'"image_id": {chance.randrange(images)}, "area": {chance.uniform(9, 9e4):.4f}, '
                f'"category_id": {chance.randint(1, 80)}}}'
            )
        out.write("]}")


def compare_opening(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        truth, results = Path(name) / "truth.json", Path(name) / "results.json"
        results.write_text("[]")
        command = [BOXWRIGHT, "eval", "--truth", truth, "--detections", results]
        for kind, corners in (("polygons", 24), ("boxes", 0)):
            write_coco(truth, 120_000, 860_000, corners)
            case = f"COCO with {kind}, {truth.stat().st_size >> 20} MB"
            ours = median_cost(command, rounds)
            theirs = median_cost([PEERS / "bin/python", "-c", OPEN_IN_PYCOCOTOOLS, truth], rounds)
            write_coco(truth, 1_200_000, 8_600_000, corners)
            tenfold = seconds_and_megabytes(*command)
            for i, measure in enumerate(("seconds", "peak MB")):
                print_ratio(case, measure, ours[i], theirs[i], places=2)
                growth = f"{tenfold[i] / ours[i]:.1f} times ours"
                print_row("ten times that", measure, f"{tenfold[i]:.2f}", "", growth)


def compare_loaders(yolo: Path, rounds: int) -> None:
    """Each side has one thread, and a set of which it can hold only a small part."""
    options = [f"augment.{key}={value}" for key, value in AUGMENTATION.items()]
    options += ["input.aspect=1", "runtime.loader_threads=1", "data.cache_mb=256"]
    with tempfile.TemporaryDirectory() as name:
        data = Path(name) / "data"
        for photos, flags, steps in (("its own photos", [], 100), ("12 MP photos", ["--12mp"], 16)):
            run_peer("repeat_yolo_set.py", yolo, data, *flags)
            for size in (320, 640):
                shape = ["--size", size, "--batch", 16, "--steps", steps]
                ours, theirs = [], []
                for _ in range(rounds):
                    ours.append(
                        run(BOXWRIGHT, "bench", "--loader", data, *shape, *options, "--json")
                    )
                    theirs.append(run_peer("ultralytics_loader.py", data, *shape, cwd=Path(name)))
                us, them = (
                    statistics.median(
                        json.loads(text.splitlines()[-1])["images_per_second"] for text in side
                    )
                    for side in (ours, theirs)
                )
                print_ratio(f"loader, {photos}, {size} px", "images/s a core", us, them)
            shutil.rmtree(data)
