import pytest
from support import boxwright


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "shapes"
    boxwright("data", "generate", "--out", folder, "--images", 200)
    return folder


@pytest.fixture(scope="session")
def detector(shapes, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "detector"
    boxwright("train", shapes, "--out", run, "--weights", "none", "--size", 96, "--steps", 400)
    return run
