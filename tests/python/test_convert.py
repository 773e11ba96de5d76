import gzip
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from support import QUICK, boxwright, check, figures, public_data, refusal, write, write_noise
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import PyRecordReader_New
from test_formats import voc_beside_images, voc_of


def convert(data, form, out, *flags):
    return boxwright("data", "convert", data, "--to", form, "--out", out, *flags).stderr


def boxes_of(folder):
    """By split, image and class name, as pycocotools reads them."""
    boxes = {}
    for file in (folder / "annotations").iterdir():
        coco = COCO(file)
        for one in coco.anns.values():
            key = (
                file.name,
                coco.imgs[one["image_id"]]["file_name"],
                coco.cats[one["category_id"]]["name"],
            )
            boxes.setdefault(key, []).append(one["bbox"])
    return boxes


@pytest.mark.parametrize("form", ["coco", "voc", "yolo", "tfrecord"])
def test_bccd_comes_back_from_each_format(form, tmp_path):
    bccd = public_data("bccd/BCCD")
    convert(bccd, "coco", tmp_path / "direct")
    convert(bccd, form, tmp_path / "between")
    convert(tmp_path / "between", "coco", tmp_path / "back")
    direct, back = boxes_of(tmp_path / "direct"), boxes_of(tmp_path / "back")
    assert sum(map(len, direct.values())) == 4886
    assert direct.keys() == back.keys()
    assert max(abs(np.subtract(direct[key], back[key])).max() for key in direct) < 0.01
    image = "images/val/BloodImage_00000.jpg"
    assert (tmp_path / "back" / image).read_bytes() == (
        bccd / "JPEGImages/BloodImage_00000.jpg"
    ).read_bytes()


def test_a_model_scores_the_same_on_records(detector, shapes, tmp_path, own_cache):
    assert "1 higher" in convert(shapes, "tfrecord", tmp_path / "records")
    shard = tmp_path / "records/val.record-00000-of-00001"
    reader = PyRecordReader_New(str(shard))
    reader.GetNext()
    assert b"image/object/bbox/xmin" in reader.record()
    expected = pytest.approx(figures(detector)["AP"], abs=1e-4)
    assert figures(detector, tmp_path / "records")["AP"] == expected
    assert figures(detector, tmp_path / "records/val.record-?????-of-*")["AP"] == expected

    shard.with_name(f"{shard.name}.gz").write_bytes(gzip.compress(shard.read_bytes()))
    shard.unlink()
    assert figures(detector, tmp_path / "records")["AP"] == expected
    assert own_cache.exists()


def test_classes_of_whole_images_go_through_records(colours, tmp_path):
    convert(colours, "tfrecord", tmp_path / "records")
    assert check(tmp_path / "records")["classes"] == check(colours)["classes"]
    assert (
        "classifier_"
        in boxwright("train", tmp_path / "records", "--out", tmp_path / "run", *QUICK).stderr
    )
    assert "Use --to tfrecord" in refusal(
        "data", "convert", colours, "--to", "voc", "--out", tmp_path / "voc"
    )


def test_damaged_records_and_missing_shards_are_named(tmp_path):
    voc_beside_images(tmp_path / "data")
    convert(tmp_path / "data", "tfrecord", tmp_path / "records")
    shard = tmp_path / "records/train.record-00000-of-00001"
    command = ["train", tmp_path / "records", "--out", tmp_path / "run", *QUICK]
    shard.write_bytes(shard.read_bytes()[:-9])
    assert f"{shard}: record 2 is damaged" in refusal(*command)
    shutil.move(shard, tmp_path / "records/train.record-00000-of-00002")
    assert "has 1 of its 2 shards" in refusal(*command)


def test_it_says_what_is_lost_and_keeps_large_ids(tmp_path):
    write_noise(tmp_path / "data/a.jpg", 0)
    box = {"image_id": 2**40, "category_id": 2**33, "bbox": [1, 2, 9, 9]}
    content = {
        "images": [{"id": 2**40, "file_name": "a.jpg"}],
        "categories": [{"id": 2**33, "name": "cat"}],
        "annotations": [
            box | {"id": 0, "segmentation": [[1, 2, 10, 2, 1, 11]]},
            box | {"iscrowd": 1},
        ],
    }
    write(tmp_path / "data/labels.json", content)
    lost = convert(tmp_path / "data", "yolo", tmp_path / "yolo")
    assert [part for part in ("1 crowd region", "holes", "ids") if part not in lost] == []
    convert(tmp_path / "data", "tfrecord", tmp_path / "records")
    convert(tmp_path / "records", "coco", tmp_path / "back")
    back = json.loads((tmp_path / "back/annotations/instances_default.json").read_text())[
        "annotations"
    ]
    assert [{key: one[key] for key in box} for one in back] == [box, box]
    assert [one["iscrowd"] for one in back] == [0, 1]
    assert "is an input" in refusal(
        "data", "convert", tmp_path / "data", "--to", "voc", "--out", tmp_path / "data/voc"
    )


def test_a_sideways_photo_is_written_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    write_noise(tmp_path / "data/a.jpg", 0, exif=exif)
    write(tmp_path / "data/a.xml", voc_of([("cat", 8, 6, 16, 24)]))
    convert(tmp_path / "data", "coco", tmp_path / "coco")
    assert Image.open(tmp_path / "coco/images/a.jpg").size == (48, 64)
    assert list(boxes_of(tmp_path / "coco").values()) == [[[18, 8, 24, 16]]]
