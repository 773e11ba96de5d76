import json
import shutil
import subprocess

import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO
from support import ROOT, boxwright, figures, predict, public_data, refusal, write
from torchvision.ops import box_iou


def boxes_of(line):
    return torch.tensor([detection["box"] for detection in line["detections"]])


def test_boxes_are_in_the_upright_images_pixels(detector, shapes, tmp_path):
    scene = Image.open(shapes / "test/images/00000.jpg")
    tall = Image.new("RGB", (600, 800), (114, 114, 114))
    tall.paste(scene.resize((600, 600)))
    exif = Image.Exif()
    exif[0x0112] = 6
    tall.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "sideways.jpg", exif=exif)
    (line,) = predict(detector, tmp_path / "sideways.jpg")
    assert (line["width"], line["height"]) == (600, 800)

    rows = (shapes / "test/labels/00000.txt").read_text().splitlines()
    centre, size = (torch.tensor([[*map(float, r.split()[1:])] for r in rows]) * 600).chunk(2, 1)
    truth = torch.cat([centre - size / 2, centre + size / 2], 1)
    assert box_iou(boxes_of(line), truth).amax(1).min() > 0.6


def test_a_lower_threshold_adds_weaker_detections(detector, shapes):
    image = shapes / "test/images/00001.jpg"
    usual = predict(detector, image)[0]["detections"]
    more = predict(detector, image, "--threshold", 0.01)[0]["detections"]
    assert 0 < len(usual) < len(more)
    assert more[: len(usual)] == usual


def test_an_unreadable_image_is_named_and_the_rest_are_done(detector, shapes, tmp_path):
    write(tmp_path / "a.jpg", "text")
    shutil.copy(shapes / "test/images/00000.jpg", tmp_path / "b.jpg")
    result = boxwright("predict", detector, tmp_path, status=2)
    assert "a.jpg is damaged" in result.stderr
    assert result.stdout.startswith(f"{tmp_path}/b.jpg: ")


def test_drawings_replace_neither_inputs_nor_each_other(detector, shapes, tmp_path):
    namesakes = [shapes / split / "images/00000.jpg" for split in ("val", "test")]
    predict(detector, *namesakes, "--out", tmp_path)
    assert len(list(tmp_path.glob("*/images/00000.jpg"))) == 2
    assert "--overwrite" in refusal("predict", detector, *namesakes, "--out", tmp_path)
    onto_itself = [
        tmp_path / "val/images/00000.jpg",
        "--out",
        tmp_path / "val/images",
        "--overwrite",
    ]
    assert "is an input" in refusal("predict", detector, *onto_itself)
    assert "is an input" in refusal("predict", detector, shapes, "--out", shapes / "drawn")


def test_every_kind_of_image_is_read(detector):
    folder = public_data("images")
    files = [
        file for file in folder.rglob("*") if file.suffix.lower() in Image.registered_extensions()
    ]
    assert len(predict(detector, folder)) == len(files)


def test_patterns_find_images_and_pass_over_other_files(detector, shapes):
    lines = predict(detector, f"{shapes}/test/*/0000[12].*")
    assert [line["image"] for line in lines] == [
        f"{shapes}/test/images/0000{number}.jpg" for number in (1, 2)
    ]
    assert "no images in" in refusal("predict", detector, f"{shapes}/*.png")
    assert "every depth" in refusal("predict", detector, f"{shapes}/**/*.jpg")


@pytest.mark.parametrize("form", ["coco", "voc", "yolo"])
def test_a_written_data_set_holds_the_predictions(form, detector, shapes, tmp_path):
    photos = tmp_path / "photos"
    for split in ("val", "test"):
        (photos / split).mkdir(parents=True)
        shutil.copy(shapes / split / "images/00000.jpg", photos / split)
    exif = Image.Exif()
    exif[0x0112] = 6
    scene = Image.open(shapes / "test/images/00001.jpg")
    scene.resize((150, 110)).save(photos / "a & <b>.JPG", exif=exif)
    scene.save(photos / "a & <b>.webp")
    scene.save(photos / "caf\udce9.png")
    (photos / ("x" * 150)).mkdir()
    scene.save(photos / ("x" * 150) / f"{'y' * 150}.png")

    out = tmp_path / "labelled"
    lines = predict(detector, photos, "--to", form, "--out", out)
    scored = figures(detector, out)
    assert scored["AP75"] > 0.99
    examples = sum(row["examples"] for row in scored["per_class"].values())
    assert examples == sum(len(line["detections"]) for line in lines)
    again = ["predict", detector, photos, "--to", form, "--out", out, "--overwrite"]
    assert "may hold corrected labels" in refusal(*again)


def test_results_score_as_the_model_does(detector, shapes, tmp_path):
    results = tmp_path / "results.json"
    predict(detector, shapes / "test", "--results", results, "--threshold", 0)
    from_file = figures("--truth", shapes, "--split", "test", "--detections", results)
    assert from_file["AP"] == pytest.approx(figures(detector, "--split", "test")["AP"], abs=1e-4)
    assert "--overwrite" in refusal("predict", detector, shapes / "test", "--results", results)
    assert "same image_id" in refusal("predict", detector, shapes, "--results", tmp_path / "b.json")


def test_results_take_their_ids_from_a_coco_file(detector, shapes, tmp_path):
    predict(detector, shapes / "test/images", "--to", "coco", "--out", tmp_path / "set")
    file = tmp_path / "set/annotations/instances_default.json"
    content = json.loads(file.read_text())
    assert content["info"]["description"].startswith("Model-labelled")
    for key, records in (("id", "categories"), ("category_id", "annotations")):
        for record in content[records]:
            record[key] = 90 - record[key]
    truth = COCO(write(file, content))

    predict(detector, shapes / "test", "--results", tmp_path / "results.json", "--ids", file)
    found = truth.loadRes(str(tmp_path / "results.json"))
    keys = ("image_id", "category_id", "bbox")
    ours, theirs = (
        [[one[key] for key in keys] for one in side.anns.values()] for side in (found, truth)
    )
    assert ours == theirs
    onto_labels = ["predict", detector, shapes / "test", "--results", file, "--overwrite"]
    assert "may hold labels" in refusal(*onto_labels)
    assert "is empty" in refusal("predict", detector, shapes / "test", "--results", "")


def test_a_video_gives_what_its_frames_give(detector, shapes, tmp_path):
    stills = [tmp_path / f"{index}.png" for index in range(5)]
    for index, still in enumerate(stills):
        Image.open(shapes / f"test/images/{index:05}.jpg").save(still)
    video = tmp_path / "-my clip: $(one).mkv"
    encode = ["-i", tmp_path / "%d.png", "-codec", "ffv1", "-pix_fmt", "bgr0", f"file:{video}"]
    subprocess.run([ROOT / ".envs/build/bin/ffmpeg", *encode], check=True, capture_output=True)

    write(tmp_path / "drawn" / video.stem / "000009.jpg", "from a longer video")
    frames = predict(detector, video, "--out", tmp_path / "drawn", "--overwrite")
    assert [line["frame"] for line in frames] == [*range(5)]
    for frame, still in zip(frames, predict(detector, *stills), strict=True):
        assert torch.allclose(boxes_of(frame), boxes_of(still), atol=0.5)
    assert len(list((tmp_path / "drawn" / video.stem).glob("*.jpg"))) == 5

    playlist = write(tmp_path / "list.mp4", "ffconcat version 1.0\nfile 0.png\n")
    result = boxwright("predict", detector, playlist, stills[0], status=2)
    assert "list.mp4 is damaged" in result.stderr
    assert result.stdout.startswith(f"{stills[0]}: ")
