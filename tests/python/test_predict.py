import json
import shutil

import torch
from PIL import Image
from support import boxwright, public_data, refusal, write
from torchvision.ops import box_iou


def predict(*arguments, status=0):
    output = boxwright("predict", *arguments, "--json", status=status).stdout
    return [json.loads(line) for line in output.splitlines()]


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
    assert sorted(file.name for file in tmp_path.iterdir()) == ["00000-2.jpg", "00000.jpg"]
    assert "--overwrite" in refusal("predict", detector, *namesakes, "--out", tmp_path)
    onto_itself = [tmp_path / "00000.jpg", "--out", tmp_path, "--overwrite"]
    assert "is an input" in refusal("predict", detector, *onto_itself)
    assert "is an input" in refusal("predict", detector, shapes, "--out", shapes / "drawn")


def test_every_kind_of_image_is_read(detector):
    folder = public_data("images")
    files = [
        file for file in folder.rglob("*") if file.suffix.lower() in Image.registered_extensions()
    ]
    assert len(predict(detector, folder)) == len(files)
