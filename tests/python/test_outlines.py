"""Each format's shapes become the pixels that an outside reference gives them."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from support import boxwright, public_data, refusal, write, write_noise


def masks_of(data, *forms, work):
    """After conversion through each format in turn, and then to COCO."""
    for form in (*forms, "coco"):
        boxwright("data", "convert", data, "--to", form, "--out", work / form)
        data = work / form
    coco = COCO(next((data / "annotations").iterdir()))
    return [coco.annToMask(one) for one in coco.anns.values()]


def write_coco(folder, segmentations, size=(64, 48), **options):
    write_noise(folder / "a.jpg", 0, size, **options)
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": size[0], "height": size[1]}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "segmentation": s} for s in segmentations
        ],
    }
    return write(folder / "labels.json", content).parent


def as_runs(pixels):
    runs = rle.encode(np.asfortranarray(pixels, dtype=np.uint8))
    return {"size": runs["size"], "counts": runs["counts"].decode()}


def test_polygons_fill_the_same_pixels_as_in_pycocotools(tmp_path):
    random = np.random.default_rng(0)

    def polygon():
        points = random.uniform(-20, 80, (random.integers(2, 9), 2)).round(random.integers(3))
        return [20, 20, 30.5, 25, *points.flatten().tolist()]

    objects = [[polygon() for _ in range(random.integers(1, 4))] for _ in range(1000)]
    ours = masks_of(write_coco(tmp_path / "data", objects), "tfrecord", work=tmp_path)
    theirs = [rle.decode(rle.merge(rle.frPyObjects(parts, 48, 64))) for parts in objects]
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("form", ["yolo", "tfrecord"])
def test_the_nuts_keep_their_outlines(form, tmp_path):
    direct = masks_of(public_data("nuts"), work=tmp_path / "direct")
    back = masks_of(public_data("nuts"), form, work=tmp_path)
    assert len(direct) == len(back) == 165
    assert sum(map(np.sum, back)) == pytest.approx(sum(map(np.sum, direct)), rel=1e-3)


def test_a_mask_in_two_parts_becomes_one_yolo_polygon(tmp_path):
    pixels = np.zeros((48, 64), np.uint8)
    pixels[5:20, 3:12] = pixels[30:40, 40:64] = 1
    (ours,) = masks_of(write_coco(tmp_path / "data", [as_runs(pixels)]), "yolo", work=tmp_path)
    assert np.array_equal(ours, pixels)


def test_a_mask_on_the_unrotated_pixels_turns_with_its_photo(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = np.random.default_rng(0).integers(2, size=(48, 64))
    (ours,) = masks_of(write_coco(tmp_path / "data", [as_runs(pixels)], exif=exif), work=tmp_path)
    assert np.array_equal(ours, np.rot90(pixels, -1))


def test_a_mask_of_another_size_is_refused(tmp_path):
    data = write_coco(tmp_path / "data", [as_runs(np.ones((24, 32)))])
    assert "a mask of it is 32 x 24" in refusal(
        "data", "convert", data, "--to", "coco", "--out", tmp_path / "out"
    )


def test_cvat_shapes_agree_with_its_own_coco_export(tmp_path):
    ours = masks_of(public_data("tool_exports/cvat1.1"), work=tmp_path)
    coco = COCO(public_data("tool_exports/coco1.0/annotations/instances_default.json"))
    theirs = [coco.annToMask(one) for one in coco.anns.values() if one["segmentation"]]
    assert any(one["iscrowd"] for one in coco.anns.values())  # Its ellipses.
    for mask in theirs:
        rivals = [one for one in ours if one.shape == mask.shape]
        assert max((one & mask).sum() / (one | mask).sum() for one in rivals) > 0.93


def test_painted_masks_land_where_they_were_painted(tmp_path):
    patch = np.array([[0, 1, 1], [1, 0, 0]], np.uint8)
    expected = np.zeros((48, 64), np.uint8)
    expected[7:9, 5:8] = patch
    png = io.BytesIO()
    Image.fromarray(patch).save(png, "PNG")
    shape = {"label": "a", "shape_type": "mask", "points": [[5, 7], [7, 8]]}
    shape["mask"] = base64.b64encode(png.getvalue()).decode()
    mask = '<mask label="a" rle="1, 3, 2" left="5" top="7" width="3" height="2"/>'
    for name, text in {
        "a.json": json.dumps({"shapes": [shape]}),
        "a.xml": f'<annotations><image name="a.jpg">{mask}</image></annotations>',
    }.items():
        data = write(tmp_path / name / "data" / name, text).parent
        write_noise(data / "a.jpg", 0)
        assert np.array_equal(masks_of(data, work=tmp_path / name), [expected])


def yolo_rows(data, out, *flags):
    log = boxwright("data", "convert", data, "--to", "yolo", "--out", out, *flags).stderr
    return np.loadtxt(out / "labels/a.txt", ndmin=2)[:, 1:], log


def test_a_placeholder_outline_leaves_the_box(tmp_path):
    data = write_coco(tmp_path / "data", [[[0] * 8], [[16, 12, 48, 36]]])
    content = json.loads((data / "labels.json").read_text())
    for one in content["annotations"]:
        one["bbox"] = [16, 12, 32, 24]
    write(data / "labels.json", content)
    rows, log = yolo_rows(data, tmp_path / "yolo")
    assert rows.tolist() == [[0.5] * 4] * 2
    assert "Dropped 2 outlines" in log


def test_a_polygon_is_cut_at_the_edge_or_gives_way_to_its_box(tmp_path):
    data = write_coco(tmp_path / "data", [[[0, 0, 128, 48, 0, 48]]])
    assert yolo_rows(data, tmp_path / "a")[0].tolist() == [[0, 0, 1, 0.5, 1, 1, 0, 1]]
    assert yolo_rows(data, tmp_path / "b", "--boxes")[0].tolist() == [[0.5, 0.5, 1, 1]]
    boxwright("data", "convert", tmp_path / "a", "--to", "coco", "--out", tmp_path / "c")
    assert COCO(tmp_path / "c/annotations/instances_train.json").anns[1]["area"] == 64 * 36


def test_a_webp_is_written_as_a_real_png(tmp_path):
    write(tmp_path / "data/a.txt", "0 0.5 0.5 0.5 0.5")
    Image.new("RGBA", (64, 48), (9, 9, 9, 128)).save(tmp_path / "data/a.webp")
    boxwright("data", "convert", tmp_path / "data", "--to", "voc", "--out", tmp_path / "voc")
    assert Image.open(tmp_path / "voc/JPEGImages/a.png").format == "PNG"
