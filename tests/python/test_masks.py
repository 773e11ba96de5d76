"""A model with masks, through each command."""

import json

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from pycocotools import mask as coco_masks
from support import FIGURES, boxwright, check, figures, predict, read_events, refusal
from torchvision.models.detection.roi_heads import paste_masks_in_image

OPTIONS = [
    *("--model", "mask_rcnn_mobilenetv2", "--weights", "none", "--steps", 200, "--batch", 4),
    *("--size", 125, "input.short_side=90", "model.backbone.width=0.35", "--lr", 0.003),
    *("model.neck.width=32", "model.proposals.width=32", "model.proposals.count=50"),
    *("model.regions.width=64", "model.regions.samples=32", "model.mask.width=32"),
    *("model.mask.side=7", "model.mask.depth=2", "train.eval_every_steps=100"),
]


@pytest.fixture(scope="module")
def run(outlined, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "masks"
    boxwright("train", outlined, "--out", folder, *OPTIONS)
    return folder


@pytest.fixture(scope="module")
def export(run, tmp_path_factory):
    file = tmp_path_factory.mktemp("exports") / "masks.onnx"
    boxwright("export", run, "--out", file)
    return file


@pytest.fixture(scope="module")
def photos(outlined):
    return sorted((outlined / "val/images").iterdir())[:3]


def pixels_of(detection):
    return coco_masks.decode(detection["mask"]).astype(bool)


def test_it_learns_masks_and_is_chosen_by_them(run):
    scores = figures(run)
    assert list(scores["mask"]) == [*FIGURES, "per_class"]
    assert scores["mask"]["AP50"] > 0.15
    best = max(event["mask"]["AP"] for event in read_events(run, "eval"))
    assert scores["mask"]["AP"] == pytest.approx(best, abs=1e-6)
    assert "mask AP50" in boxwright("eval", run).stdout
    assert "mask AP" in (run / "report.html").read_text()


def test_its_results_score_as_it_does(run, outlined, tmp_path):
    results = tmp_path / "results.json"
    boxwright("predict", run, outlined / "val/images", "--threshold", 0, "--results", results)
    scored = figures("--truth", outlined, "--detections", results, "--iou-type", "segm")
    assert scored["AP"] == pytest.approx(figures(run)["mask"]["AP"], abs=1e-6)


def test_data_without_outlines_scores_its_boxes(run, shapes):
    assert "mask" not in figures(run, shapes)
    assert "needs masks" in refusal("eval", run, shapes, "--iou-type", "segm")


def test_it_is_compared_with_a_model_without_masks(detector, run, outlined):
    table = boxwright("eval", detector, run, outlined).stdout
    (row,) = [line.split() for line in table.splitlines() if line.startswith("mask AP ")]
    assert row[2] == "n/a"
    assert float(row[3]) == pytest.approx(figures(run)["mask"]["AP"], abs=1e-3)


def test_an_export_gives_the_same_masks_either_way_round(run, export, photos):
    lines = predict(run, *photos, "--precision", "fp32"), predict(export, *photos)
    assert {line["width"] > line["height"] for line in lines[0]} == {True, False}
    for ours, theirs in zip(*lines, strict=True):
        assert len(ours["detections"]) > 0
        for one, other in zip(ours["detections"][:2], theirs["detections"][:2], strict=True):
            assert one["mask"]["size"] == [ours["height"], ours["width"]]
            assert (pixels_of(one) != pixels_of(other)).sum() <= 2


def test_an_export_scores_the_same(run, export, outlined):
    native = figures(run, "--precision", "fp32")["mask"]["AP"]
    assert figures(export, outlined)["mask"]["AP"] == pytest.approx(native, abs=0.001)
    assert figures(run, "--precision", "fp32", "--iou-type", "segm")["AP"] == native


def test_an_export_stores_its_weights_once(run, export):
    assert export.stat().st_size < 1.3 * (run / "model.safetensors").stat().st_size


def test_exported_masks_span_their_boxes_as_torchvisions_do(export, photos):
    session = onnxruntime.InferenceSession(export)
    for photo, line in zip(photos, predict(export, *photos), strict=True):
        image = np.asarray(Image.open(photo))
        names = ["detection_boxes", "detection_masks", "num_detections"]
        boxes, masks, count = (one[0] for one in session.run(names, {"input_tensor": image[None]}))
        assert not masks[int(count) :].any()
        corners = torch.tensor(boxes[:, [1, 0, 3, 2]] * (image.shape[1::-1] * 2))
        pasted = paste_masks_in_image(torch.tensor(masks)[:, None], corners, image.shape[:2])
        for detection, theirs in zip(line["detections"], pasted[:, 0].numpy() > 0.5, strict=False):
            ours = pixels_of(detection)
            assert (ours & theirs).sum() > 0.85 * (
                ours | theirs
            ).sum()  # It rounds boxes to pixels.


def test_a_raw_export_is_refused(run, tmp_path):
    assert "Leave out --raw" in refusal("export", run, "--out", tmp_path / "raw.onnx", "--raw")


def test_drawings_tint_the_masks(run, photos, tmp_path):
    (line,) = predict(run, photos[0], "--out", tmp_path)
    drawn, plain = (
        np.asarray(Image.open(f), float) for f in (tmp_path / photos[0].name, photos[0])
    )
    is_on = np.any([pixels_of(one) for one in line["detections"]], 0)
    change = np.abs(drawn - plain).mean(2)
    assert np.median(change[is_on]) > 3 * np.median(change[~is_on])


@pytest.mark.parametrize("target", ["coco", "yolo"])
def test_model_labelled_copies_keep_the_masks(run, photos, target, tmp_path):
    lines = predict(run, *photos, "--out", tmp_path / "set", "--to", target)
    areas = [pixels_of(one).sum() for line in lines for one in line["detections"]]
    assert check(tmp_path / "set")["objects"] == len(areas)
    boxwright("data", "convert", tmp_path / "set", "--to", "coco", "--out", tmp_path / "again")
    (file,) = (tmp_path / "again/annotations").iterdir()
    again = [item["area"] for item in json.loads(file.read_text())["annotations"]]
    assert sum(again) == pytest.approx(sum(areas), rel=0.05)
