"""Images come out as Pillow shows them: upright, and in the right colours."""

import subprocess

import numpy as np
from PIL import Image, ImageOps
from support import PROGRAMS, public_data


def as_pillow_shows(file):
    image = ImageOps.exif_transpose(Image.open(file))
    if image.mode.startswith("I"):
        return np.dstack([np.asarray(image) >> 8] * 3)
    return np.asarray(image.convert("RGBA"))[..., :3]


def test_every_public_image_matches_pillow(tmp_path):
    known = Image.registered_extensions()
    errors = {}
    for file in public_data("images").rglob("*"):
        if file.suffix in known:
            subprocess.run([PROGRAMS / "image_probe", file, tmp_path / "out.png"], check=True)
            ours = np.asarray(Image.open(tmp_path / "out.png"), dtype=int)
            errors[file.name] = np.abs(ours - as_pillow_shows(file)).mean()
    assert len(errors) > 20
    assert errors.pop("rgb16-565.bmp") < 3  # OpenCV pads its five bits with zeros.
    assert {name: error for name, error in errors.items() if error > 1} == {}
