"""`eval --truth` gives pycocotools' figures."""

import random

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pycocotools.mask import frPyObjects
from support import FIGURES, boxwright, figures, public_data, refusal, write


def assert_matches_pycocotools(truth_file, results_file, kind="bbox"):
    truth = COCO(truth_file)
    reference = COCOeval(truth, truth.loadRes(str(results_file)), kind)
    reference.evaluate()
    reference.accumulate()
    reference.summarize()

    def as_ours(value):
        return None if value == -1 else pytest.approx(value, abs=1e-9)

    ours = figures("--truth", truth_file, "--detections", results_file, "--iou-type", kind)
    assert [ours[name] for name in FIGURES] == [as_ours(value) for value in reference.stats]
    for index, category in enumerate(reference.params.catIds):
        expected = reference.eval["precision"][:, :, index, 0, -1].mean()
        assert ours["per_class"][truth.cats[category]["name"]]["AP"] == as_ours(expected)
    return ours


def test_real_results():
    ours = assert_matches_pycocotools(
        public_data("coco_eval/gt/instances_val2014_100.json"),
        public_data("coco_eval/cocoapi/instances_val2014_fakebbox100_results.json"),
    )
    assert ours["AP"] == pytest.approx(0.504580699, abs=1e-9)


@pytest.mark.parametrize(("kind", "expected"), [("segm", 0.319545276), ("bbox", None)])
def test_real_masks(kind, expected):
    """The results have no bbox, so their boxes are their masks'."""
    ours = assert_matches_pycocotools(
        public_data("coco_eval/gt/instances_val2014_100.json"),
        public_data("coco_eval/cocoapi/instances_val2014_fakesegm100_results.json"),
        kind,
    )
    assert ours.get("mask", {}).get("AP") == pytest.approx(expected, abs=1e-9)


def generate_case(seed):
    """Boxes on a coarse grid, so that scores, overlaps and areas often tie or lie on a limit."""
    draw = random.Random(seed)
    step = draw.choice([1, 8, 16])
    categories = draw.sample(range(50), 4)
    images = draw.sample(range(1000), 12)

    def box():
        corner = [draw.randrange(0, 64, step) for _ in range(2)]
        return corner + [draw.randrange(step, 129, step) for _ in range(2)]

    annotations, results = [], []

    def detect(image, category, bbox):
        score = draw.randrange(1, 12) / 12
        results.append({"image_id": image, "category_id": category, "bbox": bbox, "score": score})

    for image in images:
        for _ in range(draw.choice([0, 0, 1, 5, 30])):
            bbox, category = box(), draw.choice(categories[:3])
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image,
                    "category_id": category,
                    "bbox": bbox,
                    "area": bbox[2] * bbox[3] * draw.choice([1, 1, 0.6]),
                    "iscrowd": int(draw.random() < 0.15),
                }
            )
            for _ in range(draw.randrange(3)):
                detect(image, category, [side + draw.choice([0, 0, step]) for side in bbox])
        for _ in range(draw.choice([0, 3, 3, 450])):
            detect(image, draw.choice(categories), box())
    draw.shuffle(results)
    truth = {
        "info": {},
        "annotations": annotations,
        "images": [{"id": image, "file_name": f"{image}.jpg"} for image in images],
        "categories": [{"id": category, "name": f"c{category}"} for category in categories],
    }
    return truth, results


@pytest.mark.parametrize("seed", range(20))
def test_generated_crowds_ties_and_empty_images(seed, tmp_path):
    truth, results = generate_case(seed)
    assert_matches_pycocotools(
        write(tmp_path / "truth.json", truth), write(tmp_path / "results.json", results)
    )


@pytest.mark.parametrize("seed", range(8))
def test_generated_masks(seed, tmp_path):
    truth, results = generate_case(seed)

    def triangle(x, y, width, height):
        return [[x, y, x + width, y + height / 3, x + width / 2, y + height]]

    for image in truth["images"]:
        image.update(width=170, height=150)
    for item in truth["annotations"]:
        item["segmentation"] = triangle(*item["bbox"])
    for item in results:
        (runs,) = frPyObjects(triangle(*(item["bbox"] if seed % 2 else item.pop("bbox"))), 150, 170)
        item["segmentation"] = {"size": runs["size"], "counts": runs["counts"].decode()}
    files = write(tmp_path / "truth.json", truth), write(tmp_path / "results.json", results)
    assert assert_matches_pycocotools(*files, "segm")["AP"] > 0


@pytest.mark.parametrize(
    ("image", "segmentation", "message"),
    [
        ({"width": 9, "height": 9}, None, "results[0]: needs an image_id, a category_id, a segm"),
        ({"width": 9, "height": 9}, "round", "results[0]: its segmentation is neither"),
        ({"width": 9, "height": 9}, {"size": [2, 3], "counts": [6]}, "its mask is 3 x 2"),
        ({}, [[0, 0, 5, 0, 5, 5]], "a.jpg is said to be 0 x 0"),
    ],
)
def test_masks_that_cannot_be_scored_are_refused(image, segmentation, message, tmp_path):
    common = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 5, 5]}
    truth = {
        "images": [{"id": 1, "file_name": "a.jpg", **image}],
        "categories": [{"id": 1, "name": "ant"}],
        "annotations": [{**common, "segmentation": [[0, 0, 5, 0, 5, 5]]}],
    }
    result = {**common, "score": 1, **({"segmentation": segmentation} if segmentation else {})}
    files = write(tmp_path / "truth.json", truth), write(tmp_path / "results.json", [result])
    flags = ["--truth", files[0], "--detections", files[1], "--iou-type", "segm"]
    assert message in refusal("eval", *flags)


@pytest.fixture
def one_small_object(tmp_path):
    truth = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "name": "ant"}],
        "annotations": [{"id": 0, "image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}],
    }
    return write(tmp_path / "truth.json", truth)


def test_undefined_figures_have_reasons(one_small_object, tmp_path):
    results = write(tmp_path / "results.json", [])
    table = boxwright("eval", "--truth", one_small_object, "--detections", results).stdout
    assert "APs    0.000" in table
    assert "APl    n/a    (no objects over 96 x 96 px)" in table


def test_results_for_other_images_are_refused(one_small_object, tmp_path):
    result = {"image_id": 2, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 1}
    results = write(tmp_path / "results.json", [result])
    message = refusal("eval", "--truth", one_small_object, "--detections", results)
    assert "results.json: results[0]: the image_id 2 matches no image" in message


def test_the_first_mistake_in_a_long_file_is_named_by_its_place(one_small_object, tmp_path):
    good = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.5, "more": {"a": {}}}
    results = [good | {"score": "high"} if i in (12345, 19000) else good for i in range(20000)]
    file = write(tmp_path / "results.json", results)
    message = refusal("eval", "--truth", one_small_object, "--detections", file)
    assert "results[12345].score: 'high'" in message
