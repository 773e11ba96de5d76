"""Every format, in the layouts that tools write, gives the same boxes."""

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask
from support import QUICK, boxwright, figures, public_data, refusal, write, write_noise

# For images of 64 x 48: (class, x, y, width, height).
OBJECTS = {
    "train": {"a": [("cat", 1, 2, 30, 20)], "b": [("dog", 5, 5, 10, 10)]},
    "val": {"a": [("cat", 8, 6, 16, 24), ("dog", 32, 12, 24, 30)], "c": []},
}
NAMES = ["cat", "dog"]


def each_image():
    pairs = [(split, stem) for split in OBJECTS for stem in OBJECTS[split]]
    return [(split, stem, OBJECTS[split][stem], seed) for seed, (split, stem) in enumerate(pairs)]


def coco_of(split):
    images = list(enumerate(OBJECTS[split].items()))
    return {
        "images": [{"id": i, "file_name": f"C:\\old\\{stem}.jpg"} for i, (stem, _) in images],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [
            {"image_id": i, "category_id": NAMES.index(name) + 1, "bbox": box}
            for i, (_, objects) in images
            for name, *box in objects
        ],
    }


def voc_of(objects, size=(64, 48)):
    text = "<annotation><filename>stale.png</filename>\n"
    text += f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
    for name, x, y, width, height in objects:
        edges = {"xmin": x, "ymin": y, "xmax": x + width, "ymax": y + height}
        box = "".join(f"<{edge}>{value}</{edge}>" for edge, value in edges.items())
        text += f"<object><name>{name}</name><bndbox>{box}</bndbox></object>\n"
    return text + "</annotation>"


def yolo_of(objects):
    return "".join(
        f"{NAMES.index(name)} {(x + w / 2) / 64} {(y + h / 2) / 48} {w / 64} {h / 48}\n"
        for name, x, y, w, h in objects
    )


def coco_layout(root):
    for split, stem, _, seed in each_image():
        write_noise(root / f"{split}2017/{stem}.jpg", seed)
        write(root / f"annotations/instances_{split}2017.json", coco_of(split))
        write(root / f"annotations/person_keypoints_{split}2017.json", coco_of(split))


def coco_beside_images(root):
    for split, stem, _, seed in each_image():
        write_noise(root / f"{split.title()}/{stem}.JPG", seed)
        coco = coco_of(split)
        for category in coco["categories"]:
            category["supercategory"] = "pets"
        coco["categories"].insert(0, {"id": 0, "name": "pets"})
        write(root / f"{split.title()}/_annotations.coco.json", coco)


def voc_beside_images(root):
    for split, stem, objects, seed in each_image():
        write_noise(root / f"{split}/{stem}.jpg", seed)
        write(root / f"{split}/{stem}.xml", voc_of(objects))
        write(root / f"__MACOSX/{split}/._{stem}.xml", "litter")


def yolo_with_stale_paths(root):
    for split, stem, objects, seed in each_image():
        write_noise(root / f"images/{split}/{stem}.jpg", seed)
        if objects:
            write(root / f"labels/{split}/{stem}.txt", yolo_of(objects))
    yaml = "path: /content/pets\ntrain: images/train\nval: images/val\nnames:\n  0: cat\n  1: dog\n"
    write(root / "pets.yaml", yaml)


def yolo_with_a_list_of_classes(root):
    for split, stem, objects, seed in each_image():
        write_noise(root / f"{split}/{stem}.png", seed)
        write(root / f"{split}/{stem}.txt", yolo_of(objects).replace(".", ",").replace(" ", "\t"))
    write(root / "classes.txt", "cat\r\ndog\r\n")


def darknet_lists(root):
    lists = {"train": "", "val": ""}
    for split, stem, objects, seed in each_image():
        name = stem if split == "val" else f"{stem}{seed}"
        write_noise(root / f"JPEGImages/{name}.jpg", seed)
        write(root / f"labels/{name}.txt", yolo_of(objects))
        lists[split] += f"/home/darknet/JPEGImages/{name}.jpg\n"
    write(root / "train.txt", lists["train"])
    write(root / "valid.txt", lists["val"])
    write(root / "obj.names", "cat\ndog\n")


def voc_in_a_wrapper_with_masks(root):
    voc_beside_images(root / "Blood-Test-1")
    write_noise(root / "Blood-Test-1/val/SegmentationClass/a.png", 9)


def csv_in_corners(root):
    rows = ["Export of pets;", "", "File Name;Y max;X max;Y min;X min;Kind;Split"]
    for split, stem, objects, seed in each_image():
        write_noise(root / f"{split}/{stem}.jpg", seed)
        rows += [
            f'"{stem}.jpg";{y + h};{x + w},0;{y};{x};{name};{split}' for name, x, y, w, h in objects
        ]
        rows += [] if objects else [f"{stem}.jpg;;;;;;{split}"]
    write(root / "labels.csv", "\r\n".join(rows))


def csv_in_centres(root):
    for split, stem, _, seed in each_image():
        write_noise(root / f"{split}/{stem}.jpg", seed)
        rows = ["image,label,x_center,y_center,width,height", "c.jpg" * (split == "val")]
        for image, objects in OBJECTS[split].items():
            rows += [
                f"{image}.jpg,{name},{x + w / 2},{y + h / 2},{w},{h}"
                for name, x, y, w, h in objects
            ]
        write(root / split / "_annotations.csv", "\n".join(rows))


def cvat_with_turned_boxes(root):
    text = ""
    for split, stem, objects, seed in each_image():
        write_noise(root / f"images/{split}/{stem}.jpg", seed)
        text += f'<image name="{stem}.jpg" subset="{split.title()}" width="64" height="48">'
        text += '<points label="x"/>'
        for name, x, y, w, h in objects:
            left, top = x + (w - h) / 2, y + (h - w) / 2
            text += f'<box label="{name}" rotation="90" xtl="{left}" ytl="{top}" '
            text += f'xbr="{left + h}" ybr="{top + w}"/>'
        text += "</image>"
    write(root / "annotations.xml", f"<annotations>{text}</annotations>")


def labelme_in_groups(root):
    for split, stem, objects, seed in each_image():
        write_noise(root / f"{split}/{stem}.jpg", seed)
        shapes = [
            {
                "label": name,
                "group_id": 1,
                "points": [[left, top], [left + 2, top], [left, top + 2]],
            }
            for name, x, y, w, h in objects
            for left, top in ((x, y), (x + w - 2, y + h - 2))
        ]
        write(
            root / f"{split}/{stem}.json", {"shapes": shapes, "imagePath": f"..\\old\\{stem}.jpg"}
        )


def coco_with_only_masks(root):
    coco_beside_images(root)
    for split in OBJECTS:
        coco = coco_of(split)
        for index, annotation in enumerate(coco["annotations"]):
            x, y, w, h = annotation.pop("bbox")
            pixels = np.zeros((48, 64), np.uint8, order="F")
            pixels[y : y + h, x : x + w] = 1
            runs = mask.encode(pixels) | {"counts": mask.encode(pixels)["counts"].decode()}
            annotation["segmentation"] = [[x, y, x + w, y, x, y + h]] if index else runs
        write(root / f"{split.title()}/_annotations.coco.json", coco)


def score_boxes(root, objects, first_id=1):
    results = [
        {"image_id": "a", "category_id": NAMES.index(name) + first_id, "bbox": box, "score": 1}
        for name, *box in objects
    ]
    return figures("--truth", root, "--detections", write(root.parent / "results.json", results))


LAYOUTS = [
    (coco_layout, 1),
    (coco_beside_images, 1),
    (voc_beside_images, 1),
    (yolo_with_stale_paths, 0),
    (yolo_with_a_list_of_classes, 0),
    (darknet_lists, 0),
    (voc_in_a_wrapper_with_masks, 1),
    (csv_in_corners, 1),
    (csv_in_centres, 1),
    (cvat_with_turned_boxes, 1),
    (labelme_in_groups, 1),
    (coco_with_only_masks, 1),
]


@pytest.mark.parametrize(("layout", "first_id"), LAYOUTS)
def test_layouts_give_the_same_data(layout, first_id, tmp_path):
    root = tmp_path / "data"
    layout(root)
    scored = score_boxes(root, OBJECTS["val"]["a"], first_id)
    assert (scored["AP"], list(scored["per_class"])) == (1, NAMES)
    before = sorted(root.rglob("*"))
    messages = boxwright("train", root, "--out", tmp_path / "run", *QUICK).stderr
    assert "2 images for training, 2 for validation" in messages
    assert sorted(root.rglob("*")) == before


@pytest.mark.parametrize(
    ("orientation", "upright"),
    [(5, (6, 8, 24, 16)), (6, (18, 8, 24, 16)), (7, (18, 40, 24, 16)), (8, (6, 40, 24, 16))],
)
def test_labels_on_unrotated_pixels_turn_with_the_image(orientation, upright, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    write_noise(tmp_path / "data/a.jpg", 0, exif=exif)
    write(tmp_path / "data/a.xml", voc_of([("cat", 8, 6, 16, 24)]))
    assert score_boxes(tmp_path / "data", [("cat", *upright)])["AP"] == 1


@pytest.mark.parametrize(
    ("layout", "file", "content", "message"),
    [
        (yolo_with_stale_paths, "labels/val/a.txt", "\n0 32 24 9 9", "a.txt:2: 32 is not a fract"),
        (yolo_with_stale_paths, "labels/val/a.txt", "2 .5 .5 .1 .1", "a.txt:1: there is no class"),
        (yolo_with_stale_paths, "labels/val/a.txt", "0 .5 .5 .1", "a.txt:1: expected `class x y"),
        (yolo_with_stale_paths, "images/val/a.jpg", "text", "a.jpg is damaged"),
        (
            yolo_with_a_list_of_classes,
            "val/classes.txt",
            "dog\ncat",
            "number the classes differently",
        ),
        (voc_beside_images, "val/a.xml", "<annotation>\n<object>", "a.xml:2: not valid XML"),
        (
            csv_in_corners,
            "labels.csv",
            "file;class;x1;y1;x2;y2\na.jpg;cat;1,234;1;2;3",
            "labels.csv:2: x1 is '1,234'",
        ),
        (
            cvat_with_turned_boxes,
            "annotations.xml",
            "<annotations><track/></annotations>",
            "CVAT for video",
        ),
        (
            labelme_in_groups,
            "val/a.json",
            {"shapes": [{"label": "cat"}]},
            "a.json: shapes[0]: needs",
        ),
        (voc_beside_images, "val/b.xml", voc_of([]), "b.xml: its image is nowhere"),
        (voc_beside_images, "val/a.xml", voc_of([("cat", 1, 1, 5, 5)], (128, 96)), "128 x 96"),
        (coco_layout, "annotations/instances_val2017.json", coco_of("train"), "b.jpg' is nowhere"),
        (coco_layout, "annotations/instances_val2017.json", '{"categories": [', "not valid JSON"),
        (
            coco_layout,
            "annotations/instances_val2017.json",
            {**coco_of("val"), "annotations": [{"image_id": 0, "bbox": [1, 2, 3]}]},
            "annotations[0].bbox: has 3 numbers",
        ),
    ],
)
def test_mistakes_are_named_with_their_place(layout, file, content, message, tmp_path):
    layout(tmp_path / "data")
    write(tmp_path / "data" / file, content)
    assert message in refusal("train", tmp_path / "data", "--out", tmp_path / "run", *QUICK)
    assert not (tmp_path / "run").exists()


def test_unlabelled_splits_are_not_taken_for_classes(tmp_path):
    for split, stem, _, seed in each_image():
        write_noise(tmp_path / f"data/{split}/{stem}.jpg", seed)
    assert "Found no labels" in refusal("train", tmp_path / "data", "--out", tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bccd/BCCD", ["Pascal VOC", "205 images for training, 87 for", "Dropped 2 boxes"]),
        ("aquarium", ["YOLO", "448 images for training, 127 for", "Classes (7): fish, jellyfish"]),
        ("nuts", ["COCO", "No validation split", "Classes (3)"]),
        ("flowers", ["class folders", "classifier_mobilenetv2", "Classes (5): daisy"]),
    ],
)
def test_public_sets_open_by_their_path(name, expected, tmp_path):
    messages = boxwright("train", public_data(name), "--out", tmp_path, *QUICK).stderr
    assert [part for part in expected if part not in messages] == []


def test_an_integer_image_id_means_a_numbered_file(tmp_path):
    for number in (2, 10):
        write_noise(tmp_path / f"data/{number:04}.jpg", number)
        write(tmp_path / f"data/{number:04}.xml", voc_of([("cat", number, 5, 9, 9)]))
    results = [{"image_id": n, "category_id": 1, "bbox": [n, 5, 9, 9], "score": 1} for n in (2, 10)]
    file = write(tmp_path / "results.json", results)
    assert figures("--truth", tmp_path / "data", "--detections", file)["AP"] == 1


def test_a_description_may_lie_outside_its_data(tmp_path):
    yolo_with_stale_paths(tmp_path / "data")
    text = f"path: {tmp_path}/data\ntrain: images/train\nval: images/val\nnames: [cat, dog]"
    file = write(tmp_path / "configs/pets.yaml", text)
    assert score_boxes(file, OBJECTS["val"]["a"], 0)["AP"] == 1
    assert "which is an input" in refusal("train", file, "--out", tmp_path / "data/run", *QUICK)


def test_a_missing_test_folder_is_not_mistaken_for_another(tmp_path):
    yolo_with_stale_paths(tmp_path)
    text = (tmp_path / "pets.yaml").read_text()
    write(tmp_path / "pets.yaml", text + "test: ../test/images")
    truth = ["--truth", tmp_path, "--detections", write(tmp_path / "results.json", [])]
    assert "has no test split" in refusal("eval", *truth, "--split", "test")


def test_a_missing_image_is_not_replaced_by_a_namesake(tmp_path):
    for seed, name in enumerate(["left/c.jpg", "right/a.jpg"]):
        write_noise(tmp_path / "data" / name, seed)
    images = [{"id": 0, "file_name": "left/a.jpg"}, {"id": 1, "file_name": "left/c.jpg"}]
    write(tmp_path / "data/all.json", {**coco_of("val"), "images": images})
    assert "'left/a.jpg' is nowhere" in refusal(
        "train", tmp_path / "data", "--out", tmp_path / "run"
    )


def test_class_folders_may_have_wrappers_and_unlabelled_tests(tmp_path):
    folders = [
        "seg_train/seg_train/sea",
        "seg_train/seg_train/street",
        "val/sea",
        "test/test",
        "test2/unknown",
    ]
    for seed, folder in enumerate(folders):
        write_noise(tmp_path / f"data/archive/{folder}/a.png", seed)
    messages = boxwright("train", tmp_path / "data", "--out", tmp_path / "run", *QUICK).stderr
    assert "Classes (2): sea, street" in messages
    assert "2 images for training, 1 for validation" in messages


@pytest.mark.parametrize("extension", ["jpg", "png"])
def test_a_truncated_image_is_named_before_training(extension, tmp_path):
    voc_beside_images(tmp_path / "data")
    (tmp_path / "data/val/c.jpg").unlink()
    image = write_noise(tmp_path / f"data/val/c.{extension}", 9)
    image.write_bytes(image.read_bytes()[:1500])
    assert f"c.{extension} is damaged" in refusal(
        "train", tmp_path / "data", "--out", tmp_path / "run", *QUICK
    )
    assert not (tmp_path / "run").exists()
