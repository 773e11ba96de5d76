"""COCO evaluation at the size of val2017, from files to figures, beside the fast evaluators."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from harness import BOXWRIGHT, PEERS, ROOT, median_cost, print_ratio, run
from pycocotools import mask as coco_mask

IMAGES = 5000
CLASSES = 80
DETECTIONS_PER_IMAGE = 100
CORNERS = 24


class Scenes:
    """Like COCO's: 7 objects in an image, many small, and a third of them in one class."""

    def __init__(self) -> None:
        self.chance = np.random.default_rng(0)

    def label(self) -> int:
        return 1 if self.chance.random() < 0.3 else int(self.chance.integers(1, CLASSES + 1))

    def outline(self, size: Any) -> Any:
        radii = np.minimum(self.chance.lognormal(3.3, 1) * self.chance.uniform(0.6, 1.4, 2), 210)
        angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
        circle = np.stack([np.cos(angles), np.sin(angles)], 1)
        reach = self.chance.uniform(0.8, 1, (CORNERS, 1))
        return self.chance.uniform(radii, size - radii) + circle * reach * radii

    def guess(self, objects: list[tuple[int, Any]], size: Any) -> tuple[int, Any, float]:
        """Half of the detections lie near an object, and the nearer have the higher scores."""
        if self.chance.random() < 0.5:
            return self.label(), self.outline(size), self.chance.uniform(0, 0.3)
        label, outline = objects[self.chance.integers(len(objects))]
        error = self.chance.uniform(0.02, 0.5)
        moved = outline + self.chance.normal(0, error, 2) * np.ptp(outline, 0)
        score = (1 - 2 * error) ** 3 * self.chance.random()
        return label if self.chance.random() < 0.7 else self.label(), moved.clip(0, size), score


def box_of(outline: Any) -> list[float]:
    return [round(float(x), 2) for x in (*outline.min(0), *np.ptp(outline, 0))]


def write_files(folder: Path) -> None:
    scenes = Scenes()
    images: list[dict[str, Any]] = []
    labelled: list[dict[str, Any]] = []
    results: dict[str, list[dict[str, Any]]] = {"bbox": [], "segm": []}
    for image in range(1, IMAGES + 1):
        width, height = [(640, 480), (640, 427), (480, 640)][image % 3]
        size = np.array([width, height])
        images.append({"id": image, "file_name": f"{image}.jpg", "width": width, "height": height})
        count = scenes.chance.geometric(1 / 7.4)
        objects = [(scenes.label(), scenes.outline(size)) for _ in range(count)]
        for label, outline in objects:
            box = box_of(outline)
            labelled.append(
                {"id": len(labelled) + 1, "image_id": image, "category_id": label, "iscrowd": 0}
                | {"bbox": box, "area": 0.63 * box[2] * box[3]}
                | {"segmentation": [outline.round(2).ravel().tolist()]}
            )
        for _ in range(DETECTIONS_PER_IMAGE):
            label, outline, score = scenes.guess(objects, size)
            record = {"image_id": image, "category_id": label, "score": round(score, 5)}
            runs = coco_mask.frPyObjects([outline.ravel().tolist()], height, width)[0]
            runs["counts"] = runs["counts"].decode()
            results["bbox"].append(record | {"bbox": box_of(outline)})
            results["segm"].append(record | {"segmentation": runs})
    categories = [{"id": i, "name": f"class {i}"} for i in range(1, CLASSES + 1)]
    truth = {"info": {}, "images": images, "annotations": labelled, "categories": categories}
    for name, content in {"truth": truth, **results}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def compare_scoring(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name))
        for shape in ("bbox", "segm"):
            truth, results = Path(name) / "truth.json", Path(name) / f"{shape}.json"
            command = [BOXWRIGHT, "eval", "--truth", truth, "--detections", results]
            command += ["--iou-type", shape, "--json"]
            score = json.loads(run(*command))["AP"]
            ours = median_cost(command, rounds)
            for library in ("hotcoco", "faster_coco_eval"):
                script = ROOT / "bench/peers/coco_scores.py"
                peer = [PEERS / "bin/python", script, library, truth, results, shape]
                case = f"{shape}, {results.stat().st_size >> 20} MB, against {library}"
                print_ratio(case, "AP", score, float(run(*peer).split()[-1]), places=6)
                theirs = median_cost(peer, rounds)
                for i, measure in enumerate(("seconds", "peak MB")):
                    print_ratio(case, measure, ours[i], theirs[i], places=2)
