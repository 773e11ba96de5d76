import os

import pytest
from PIL import Image
from support import boxwright, write_noise

# Tests expect the CPU's exact results, but for those that ask for the GPUs.
SHOWN_GPUS = os.environ.setdefault("BOXWRIGHT_TEST_GPUS", os.getenv("CUDA_VISIBLE_DEVICES", "0"))
os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture
def gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", SHOWN_GPUS)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "shapes"
    boxwright("data", "generate", "--out", folder, "--images", 200)
    return folder


@pytest.fixture(scope="session")
def outlined(tmp_path_factory):
    """Shapes with polygons, in landscape and portrait images."""
    folder = tmp_path_factory.mktemp("data") / "outlined"
    boxwright("data", "generate", "--out", folder, "--images", 80, "--outlines")
    for index, file in enumerate(sorted(folder.glob("*/images/*.jpg"))):
        Image.open(file).resize([(200, 150), (140, 190), (250, 130)][index % 3]).save(file)
    return folder


@pytest.fixture(scope="session")
def detector(shapes, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "detector"
    boxwright("train", shapes, "--out", run, "--weights", "none", "--size", 96, "--steps", 400)
    return run


@pytest.fixture(scope="session")
def exported(detector, tmp_path_factory):
    file = tmp_path_factory.mktemp("exports") / "model.onnx"
    boxwright("export", detector, "--out", file)
    return file


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "colours"
    for index in range(120):
        name = ["red", "green", "blue"][index % 3]
        file = write_noise(folder / f"{name}/{index}.png", index)
        Image.blend(Image.open(file), Image.new("RGB", (64, 48), name), 0.4).save(file)
    return folder


@pytest.fixture(scope="session")
def classifier(colours, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "classifier"
    boxwright("train", colours, "--out", run, "--weights", "none", "--size", 64, "--steps", 60)
    return run
