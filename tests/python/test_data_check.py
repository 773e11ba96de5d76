import io
import json
import shutil
import tarfile
import zipfile

import pytest
from support import QUICK, boxwright, check, figures, public_data, refusal, write, write_noise
from test_formats import coco_of, voc_beside_images, voc_of


def kinds_of(report):
    return {(problem["kind"], problem["file"].split("/")[-1]) for problem in report["problems"]}


@pytest.mark.parametrize(
    ("name", "form", "images", "objects", "status"),
    [
        ("bccd/BCCD", "voc", 364, 4886, 0),
        ("bccd", "voc", 364, 4886, 0),
        ("bccd/test.csv", "csv", 364, 4886, 0),
        ("aquarium", "yolo", 638, 4815, 0),
        ("nuts", "coco", 18, 165, 0),
        ("flowers", "folders", 400, 0, 0),
        ("raccoon_tfrecord", "tfrecord", 40, 44, 0),
        ("coco_eval", "coco", 100, 830, 2),
    ],
)
def test_public_sets_have_their_counts(name, form, images, objects, status):
    report = check(public_data(name), status=status)
    assert (report["format"], report["images"], report["objects"]) == (form, images, objects)


def test_one_tools_exports_agree():
    exports = public_data("tool_exports")
    native = check(exports / "cvat1.1")
    assert sum(problem["kind"] == "skipped_shape" for problem in native["problems"]) == 2
    assert "Every 'ellipse' is marked as a crowd" in str(check(exports / "coco1.0", status=2))
    as_coco = check(exports / "coco1.0", "data.crowds=train")
    assert as_coco["objects"] == native["objects"]
    assert as_coco["box_sizes"] == pytest.approx(native["box_sizes"], abs=1.5)
    for name in ("labelme", "labelImg", "voc1.1", "yolo", "yolo1.1", "roboflow_csv"):
        assert check(exports / name)["objects"] > 10


def test_every_problem_is_listed_with_its_file(tmp_path):
    voc_beside_images(tmp_path)
    for seed, name in enumerate(["over", "empty", "tiny", "resized", "cut", "unlabelled"]):
        write_noise(tmp_path / f"train/{name}.jpg", 10 + seed)
    write(tmp_path / "train/over.xml", voc_of([("cat", 50, 5, 30, 9)]))
    write(tmp_path / "train/empty.xml", voc_of([("cat", 5, 5, 0, 9)]))
    write(tmp_path / "train/tiny.xml", voc_of([("ant", 5, 5, 2, 2)]))
    write(tmp_path / "train/resized.xml", voc_of([("cat", 5, 5, 9, 9)], (640, 480)))
    write(tmp_path / "train/broken.xml", "<annotation><object>")
    for name in ("cut", "copy"):
        write(tmp_path / f"train/{name}.xml", voc_of([]))
    cut = tmp_path / "train/cut.jpg"
    cut.write_bytes(cut.read_bytes()[:1500])
    shutil.copy(tmp_path / "val/c.jpg", tmp_path / "train/copy.jpg")

    assert kinds_of(check(tmp_path, "--size", 64, status=2)) == {
        *[("clipped_box", "over.jpg"), ("empty_box", "empty.jpg"), ("tiny_object", "tiny.jpg")],
        *[("size_mismatch", "resized.jpg"), ("unreadable_image", "cut.jpg")],
        *[("unlabelled_image", "unlabelled.jpg"), ("bad_annotation", "broken.xml")],
        *[("image_in_two_splits", "c.jpg"), ("rare_class", tmp_path.name)],
        ("class_absent_from_split", tmp_path.name),
    }
    assert (
        "over.jpg: object 1, from (50, 5) to (80, 14)"
        in boxwright("data", "check", tmp_path, status=2).stdout
    )


def test_sets_merge_by_name_and_classes_can_be_renamed_and_dropped(tmp_path):
    voc_beside_images(tmp_path / "pets")
    write_noise(tmp_path / "more/a.jpg", 20)
    write(
        tmp_path / "more/a.xml", voc_of([(name, 5, 5, 9, 9) for name in ("ant", "big dog", "cat")])
    )
    both = [tmp_path / "pets", tmp_path / "more", tmp_path / "more"]

    def classes(*flags):
        return {
            name: (one["id"], one["examples"])
            for name, one in check(*both, *flags)["classes"].items()
        }

    assert classes() == {"cat": (1, 3), "dog": (2, 2), "ant": (3, 1), "big dog": (4, 1)}
    edits = ["--rename", "big dog=dog", "--drop", "ant"]
    assert classes(*edits) == {"cat": (1, 3), "dog": (2, 3)}
    assert "Did you mean ant?" in refusal("data", "check", *both, "--drop", "ants")

    messages = boxwright("train", *both, *edits, "--out", tmp_path / "run", *QUICK).stderr
    assert "3 images for training, 2 for validation" in messages
    assert list(figures(tmp_path / "run")["per_class"]) == ["cat", "dog"]


def test_a_label_map_gives_ids_to_data_without_them(tmp_path):
    voc_beside_images(tmp_path)
    write(
        tmp_path / "map.pbtxt",
        "item { id: 7, name: '/m/01' display_name: \"dog\"; frequency: RARE }",
    )
    assert {name: one["id"] for name, one in check(tmp_path)["classes"].items()} == {
        "cat": 8,
        "dog": 7,
    }
    write(tmp_path / "map.pbtxt", "item {\n id: seven }")
    assert "map.pbtxt:2: " in refusal(
        "data", "check", tmp_path, "--label-map", tmp_path / "map.pbtxt"
    )


def test_a_class_of_only_crowds_names_the_option(tmp_path):
    coco = coco_of("val")
    coco["annotations"][1]["iscrowd"] = 1
    for seed, name in enumerate(["train/a", "train/c", "val/a", "val/c"]):
        write_noise(tmp_path / f"data/{name}.jpg", seed)
    for name in ("train", "val"):
        write(tmp_path / f"data/{name}.json", coco)
    command = ["train", tmp_path / "data", "--out", tmp_path / "run", *QUICK]
    assert "data.crowds=train" in refusal(*command)
    boxwright(*command, "data.crowds=train")


def test_stray_files_do_not_decide_the_format_and_no_image_counts_twice(colours, tmp_path):
    voc_beside_images(tmp_path / "voc")
    write(tmp_path / "voc/train/b.json", {"shapes": [], "imagePath": "b.jpg"})
    write(tmp_path / "voc/graph.pbtxt", 'node { name: "getitem" }')
    (tmp_path / "voc/backup-of-labels.gz").write_bytes(b"\x1f\x8b")
    assert check(tmp_path / "voc")["format"] == "voc"

    header = "file,class,x1,y1,x2,y2\n"
    folders = shutil.copytree(colours, tmp_path / "folders")
    write(folders / "faces.csv", header + "0.png,face,1,1,9,9\n1.png,face,1,1,9,9")
    assert "--format csv or --format folders" in refusal("data", "check", folders)
    write(folders / "train.csv", header + "0.png,face,1,1,9,9")
    splits = check(folders, "--format", "csv")["splits"]
    assert {name: split["images"] for name, split in splits.items()} == {"all": 1, "train": 1}
    for columns in ("class,x1,y1,x2,y2,x3,y3,x4,y4", "xmin,ymin,xmax,ymax,confidence"):
        assert "no row names" in refusal(
            "data", "check", write(folders / "a.csv", f"file,{columns}")
        )


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_is_read_as_its_folder(kind, tmp_path, own_cache):
    voc_beside_images(tmp_path / "données")
    write(tmp_path / "données/__MACOSX/val/._a.xml", "litter")
    archive = shutil.make_archive(tmp_path / "pets", kind, tmp_path, "données")
    assert check(archive)["splits"] == check(tmp_path / "données")["splits"]
    assert "Unpacking" not in boxwright("data", "check", archive).stderr
    assert len(list((own_cache / "boxwright").iterdir())) == 1


def test_an_archive_stays_in_its_folder_and_within_its_limit(tmp_path, own_cache):
    with zipfile.ZipFile(tmp_path / "climbs.zip", "w") as archive:
        archive.writestr("a/../../../../escaped.txt", "")
    assert "lies outside" in refusal("data", "check", tmp_path / "climbs.zip")
    with zipfile.ZipFile(tmp_path / "grows.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(400 << 20))
    assert "over 100 times its size" in refusal("data", "check", tmp_path / "grows.zip")
    assert list((own_cache / "boxwright").iterdir()) == []

    with tarfile.open(tmp_path / "links.tar", "w") as archive:
        link = tarfile.TarInfo("door")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("door/escaped.txt"), io.BytesIO())
    refusal("data", "check", tmp_path / "links.tar")
    assert not (tmp_path / "escaped.txt").exists()


def test_thousands_of_objects_in_an_image_are_all_kept(tmp_path):
    grid = [("dot", 16 * (i % 60), 16 * (i // 60), 14, 14) for i in range(3000)]
    for seed, split in enumerate(["train", "val"]):
        write_noise(tmp_path / f"data/{split}/a.jpg", seed, size=(960, 800))
        write(tmp_path / f"data/{split}/a.xml", voc_of(grid, (960, 800)))
    boxwright("train", tmp_path / "data", "--out", tmp_path / "run", *QUICK, "input.size=320")
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["best"]["per_class"]["dot"]["examples"] == 3000


def write_yolo(folder, names):
    for index, _ in enumerate(names * 6):
        write_noise(folder / f"{index}.jpg", index + 100 * len(names))
        write(folder / f"{index}.txt", f"{index % len(names)} 0.5 0.5 0.4 0.4")
    return write(folder / "classes.txt", "\n".join(names)).parent


def test_a_class_to_edit_need_be_in_only_one_of_the_training_and_validation_sets(tmp_path):
    train = write_yolo(tmp_path / "a", ["truck", "car", "sign"])
    val = write_yolo(tmp_path / "b", ["lorry", "car"])
    command = ["train", train, "--val", val, "--out", tmp_path / "run", *QUICK]
    assert "no class 'signs'" in refusal(*command, "--drop", "signs")
    boxwright(*command, "--drop", "sign", "--rename", "lorry=truck")
    assert "truck" in boxwright("eval", tmp_path / "run").stdout


def test_an_accent_is_one_letter_however_it_is_stored(tmp_path):
    one = write_yolo(tmp_path / "a", ["caf\u00e9", "Caf\u00e9."])
    other = write_yolo(tmp_path / "b", ["cafe\u0301"])
    assert len(check(one, other)["classes"]) == 2
    assert "merge them with --rename" in boxwright("data", "check", one).stderr
    write_noise(tmp_path / "c/a.jpg", 0)
    write(tmp_path / "c/a.xml", voc_of([("caf\u00e9", 8, 6, 16, 24)]))
    write(tmp_path / "c/map.pbtxt", 'item { id: 7 name: "cafe\u0301" }')
    boxwright("data", "convert", tmp_path / "c", "--to", "coco", "--out", tmp_path / "d")
    written = json.loads((tmp_path / "d/annotations/instances_default.json").read_text())
    assert [one["id"] for one in written["categories"]] == [7]


def test_deep_nesting_is_refused(tmp_path):
    write_noise(tmp_path / "a.jpg", 0)
    file = write(tmp_path / "a.json", '{"categories": [], "info":\n' + "[" * 100000)
    assert f"{file}:2: nested over the limit of 64" in refusal("data", "check", tmp_path)
