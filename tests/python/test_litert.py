"""The recipe in docs/small.md, with the converter in an environment of its own."""

import subprocess

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from support import ROOT, boxwright

TOOLS = ROOT / ".envs/litert/bin"
RUN_IN_LITERT = """
import numpy as np
from ai_edge_litert.interpreter import Interpreter
run = Interpreter("tflite/raw_float32.tflite").get_signature_runner()
np.savez("results.npz", **run(images=np.load("canvas.npy")))
"""


@pytest.mark.slow
@pytest.mark.skipif(not TOOLS.exists(), reason="`make check-all` installs the converter")
@pytest.mark.parametrize("model", ["detector", "classifier"])
def test_litert_gives_the_onnx_files_results(model, request, shapes, tmp_path):
    boxwright("export", request.getfixturevalue(model), "--out", tmp_path / "raw.onnx", "--raw")
    session = onnxruntime.InferenceSession(tmp_path / "raw.onnx")
    _, height, width, _ = session.get_inputs()[0].shape
    image = Image.open(shapes / "test/images/00000.jpg").resize((width, height))
    canvas = np.asarray(image, np.float32)[None]
    np.save(tmp_path / "canvas.npy", canvas)

    convert = [TOOLS / "onnx2tf", "-i", "raw.onnx", "-o", "tflite", "-kat", "images"]
    for command in (convert, [TOOLS / "python", "-c", RUN_IN_LITERT]):
        subprocess.run(command, cwd=tmp_path, check=True)
    results = np.load(tmp_path / "results.npz")
    for port, wanted in zip(
        session.get_outputs(), session.run(None, {"images": canvas}), strict=True
    ):
        np.testing.assert_allclose(results[port.name], wanted, atol=1e-4 * np.abs(wanted).max())
