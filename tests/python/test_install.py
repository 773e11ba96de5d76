"""`make install`, once it has been moved, needs nothing of the checkout."""

import json
import os
import re
import subprocess

import pytest
from support import QUICK, ROOT, write

pytestmark = pytest.mark.slow


def run(*command, **keywords):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **keywords)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    for _ in ("first", "again"):
        run("make", "-C", ROOT, "install", f"PREFIX={folder / 'first place'}")
    return (folder / "first place").rename(folder / "moved")


def test_it_trains_predicts_and_exports_on_its_own_libraries(prefix, shapes, tmp_path):
    def alone(*arguments):
        env = {"PATH": os.defpath, "HOME": tmp_path}
        env |= {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": tmp_path / "loaded"}
        return run(prefix / "bin/boxwright", *arguments, cwd=tmp_path, env=env).stdout

    alone("train", shapes, "--out", "run", *QUICK, "--ranks", 2)
    assert len(alone("predict", "run", next(shapes.rglob("*.jpg")), "--json").splitlines()) == 1
    alone("export", "run", "--out", "model.onnx")
    logs = "".join(file.read_text() for file in tmp_path.glob("loaded.*"))
    files = set(re.findall(r"calling init: (.+)", logs))
    assert any("libtorch_cpu" in file for file in files)
    assert [file for file in files if file.startswith(str(ROOT))] == []


def test_other_files_are_never_replaced(tmp_path):
    notes = write(tmp_path / "lib/boxwright/notes.txt", "mine")
    command = ["make", "-C", ROOT, "install", f"PREFIX={tmp_path}"]
    assert "another PREFIX" in subprocess.run(command, capture_output=True, text=True).stderr
    assert notes.read_text() == "mine"


@pytest.mark.skipif((ROOT / "build/.for-cuda").exists(), reason="it uses the CPU's environment")
def test_a_detector_from_outside_learns_and_exports(prefix, shapes, tmp_path):
    tools = ROOT / ".envs/build"
    env = {**os.environ, "PATH": f"{tools / 'bin'}:{os.environ['PATH']}"}
    env["CC"], env["CXX"] = (next(tools.glob(f"bin/*-linux-gnu-{name}")) for name in ("gcc", "g++"))
    source = prefix / "share/doc/boxwright/examples/new_detector"
    places = f"-DCMAKE_PREFIX_PATH={prefix};{tools}"
    run("cmake", "-S", source, "-B", tmp_path, "-G", "Ninja", places, env=env)
    run("cmake", "--build", tmp_path, env=env)
    program, out = tmp_path / "new_detector", tmp_path / "run"
    flags = ["--model", "single_mobilenetv2", "--weights", "none", "--size", 128, "--steps", 400]
    run(program, "train", shapes, "--out", out, *flags, "model.width=32")
    run(program, "export", out, "--out", tmp_path / "model.onnx")
    scores = run(program, "eval", tmp_path / "model.onnx", shapes, "--json")
    assert json.loads(scores.stdout)["AP50"] > 0.5
