import numpy as np
import pytest
import torch
from support import figures, write, write_noise
from torchvision.ops import box_iou


def write_truth(folder, name, objects):
    write_noise(folder / f"{name}.png", 0, size=(100, 100))
    edges = ("xmin", "ymin", "xmax", "ymax")
    text = "".join(
        f"<object><name>cat</name><difficult>{int(difficult)}</difficult><bndbox>"
        + "".join(f"<{edge}>{value}</{edge}>" for edge, value in zip(edges, box, strict=True))
        + "</bndbox></object>"
        for box, difficult in objects
    )
    write(folder / f"{name}.xml", f"<annotation><filename>{name}.png</filename>{text}</annotation>")


def score(tmp_path, truth, detections):
    for name, objects in truth.items():
        write_truth(tmp_path / "truth", name, objects)
    results = [
        {"image_id": name, "category_id": 1, "bbox": [x, y, right - x, bottom - y], "score": value}
        for value, name, (x, y, right, bottom) in detections
    ]
    found = figures(
        "--truth", tmp_path / "truth", "--detections", write(tmp_path / "r.json", results), "--voc"
    )
    assert found["per_class"]["cat"]["VOC"] == found["VOC"]
    return found["VOC"], found["VOC07"]


def test_a_case_worked_by_hand(tmp_path):
    a, b, c, hard = ([x, 0, x + 10, 10] for x in (0, 20, 40, 60))
    truth = {"one": [(a, False), (b, False), (c, False), (hard, True)]}
    # Right, ignored, a duplicate, right: precision 1 at a recall of 1/3, and 2/3 at 2/3.
    detections = [(0.9, "one", a), (0.8, "one", hard), (0.7, "one", a), (0.6, "one", b)]
    assert score(tmp_path, truth, detections) == pytest.approx((5 / 9, (4 + 3 * 2 / 3) / 11))


def by_the_definition(truth, detections):
    taken, hits = set(), []
    for _, name, box in sorted(detections, reverse=True):
        overlap, index = box_iou(
            torch.tensor([box]), torch.tensor([one for one, _ in truth[name]])
        )[0].max(0)
        if overlap < 0.5:
            hits.append(False)
        elif not truth[name][index][1]:
            hits.append((name, int(index)) not in taken)
            taken.add((name, int(index)))
    found = np.cumsum(hits)
    wanted = sum(not difficult for objects in truth.values() for _, difficult in objects)
    precision = found / np.arange(1, len(hits) + 1)
    return tuple(
        np.mean([precision[found * parts >= level * wanted].max(initial=0) for level in levels])
        for parts, levels in ((wanted, range(1, wanted + 1)), (10, range(11)))
    )


@pytest.mark.parametrize("seed", range(3))
def test_generated_cases(seed, tmp_path):
    dice = np.random.default_rng(seed)
    truth, detections = {}, []
    for name in "abcdef":
        boxes = np.tile(dice.uniform(5, 50, (6, 2)), 2) + np.array([0, 0, 30, 30])
        truth[name] = [(box.tolist(), dice.random() < 0.25) for box in boxes]
        guesses = boxes[dice.integers(6, size=10)] + dice.normal(0, 4, (10, 4))
        detections += [(dice.random(), name, box.tolist()) for box in guesses]
    assert score(tmp_path, truth, detections) == pytest.approx(by_the_definition(truth, detections))
