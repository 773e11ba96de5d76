import json
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import QUICK, ROOT, boxwright, figures, predict, public_data, refusal, write

FP32 = ["--precision", "fp32"]


def run_onnx(file, pixels):
    session = onnxruntime.InferenceSession(file)
    values = session.run(None, {session.get_inputs()[0].name: np.asarray(pixels)})
    return {port.name: value for port, value in zip(session.get_outputs(), values, strict=True)}


def metadata_of(file):
    return {entry.key: entry.value for entry in onnx.load(file).metadata_props}


def test_the_file_is_standard_onnx_with_batch_norm_folded(exported):
    onnx.checker.check_model(exported, full_check=True)
    nodes = onnx.load(exported).graph.node
    assert {node.domain for node in nodes} == {""}
    assert "BatchNormalization" not in {node.op_type for node in nodes}
    assert json.loads(metadata_of(exported)["classes"])[0] == {"id": 0, "name": "circle"}


@pytest.mark.parametrize("size", [(200, 131), (333, 500), (61, 70)])
def test_onnx_runtime_gives_the_models_detections(size, detector, exported, shapes, tmp_path):
    files = [tmp_path / f"{index}.png" for index in range(3)]
    for index, file in enumerate(files):
        Image.open(shapes / f"test/images/{index:05}.jpg").resize(size).save(file)
    outputs = run_onnx(exported, [np.asarray(Image.open(file)) for file in files])
    assert {value.dtype.name for value in outputs.values()} == {"float32"}
    names = {item["id"]: item["name"] for item in json.loads(metadata_of(exported)["classes"])}

    for image, line in enumerate(predict(detector, *files, *FP32, "--threshold", 0.1)):
        boxes, scores, ids, count = (value[image] for value in outputs.values())
        assert (np.diff(scores) <= 0).all()
        assert (scores > 0).sum() == count
        assert not boxes[int(count) :].any()
        pixels = boxes[:, [1, 0, 3, 2]] * [*size, *size]
        assert line["detections"]
        for native in line["detections"]:
            same_class = np.array([names[int(one)] == native["class"] for one in ids])
            near = (abs(pixels - native["box"]).max(1) < 1) & (abs(scores - native["score"]) < 0.01)
            assert (same_class & near).any()


def test_photographs_are_resized_alike(detector, exported):
    photos = sorted(public_data("aquarium/valid/images").iterdir())[:20]
    native, export = (
        predict(model, *photos, *FP32, "--threshold", 0) for model in (detector, exported)
    )
    for ours, theirs in zip(native, export, strict=True):
        assert ours["detections"][0]["score"] == pytest.approx(
            theirs["detections"][0]["score"], abs=1e-4
        )


def test_openvino_agrees_with_onnx_runtime(exported, shapes, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)  # A test must not call home.
    import openvino

    model = openvino.Core().compile_model(exported, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    scene = Image.open(shapes / "test/images/00000.jpg")
    pixels = np.stack([scene.resize((210, 150)), scene.rotate(90).resize((210, 150))])
    ours, theirs = model(pixels), run_onnx(exported, pixels)
    strong = theirs["detection_scores"] > 0.3
    assert strong.any(1).all()
    for name in ("detection_boxes", "detection_scores", "detection_classes"):
        assert abs(ours[name] - theirs[name])[strong].max() < 0.01


@pytest.mark.parametrize("shape", [(1, 1, 1, 3), (2, 3, 2000, 3), (1, 2000, 3, 3)])
def test_any_size_goes_in(shape, exported):
    boxes = run_onnx(exported, np.zeros(shape, np.uint8))["detection_boxes"]
    assert boxes.shape == (shape[0], 100, 4)
    assert ((boxes >= 0) & (boxes <= 1)).all()


@pytest.mark.parametrize(("flags", "limit"), [([], 0.001), (["--raw"], 0.001), (["--fp16"], 0.01)])
def test_eval_takes_an_export(flags, limit, detector, shapes, tmp_path):
    boxwright("export", detector, "--out", tmp_path / "model.onnx", *flags)
    native = figures(detector, *FP32)["AP"]
    assert figures(tmp_path / "model.onnx", shapes)["AP"] == pytest.approx(native, abs=limit)


def test_a_raw_export_has_fixed_shapes_and_fp16_halves_the_size(detector, exported, tmp_path):
    file = tmp_path / "raw.onnx"
    boxwright("export", detector, "--out", file, "--raw", "--fp16")
    session = onnxruntime.InferenceSession(file)
    ports = {port.name: port.shape for port in session.get_inputs() + session.get_outputs()}
    assert ports == {"images": [1, 96, 96, 3], "boxes": [1, 189, 4], "scores": [1, 189, 3]}
    assert file.stat().st_size < 0.52 * exported.stat().st_size


@pytest.mark.parametrize("flags", [[], ["--raw"]])
def test_a_classifier_exports(flags, classifier, colours, tmp_path):
    boxwright("export", classifier, "--out", tmp_path / "model.onnx", *flags)
    native, export = (
        predict(model, colours / "red/0.png", *FP32)[0]["classes"]
        for model in (classifier, tmp_path / "model.onnx")
    )
    assert [item["class"] for item in export] == [item["class"] for item in native]
    assert export[0]["score"] == pytest.approx(native[0]["score"], abs=0.001)


def edited_copy(run, file, metadata=(), tensors=()):
    with safe_open(run / "model.safetensors", "np") as model:
        header = model.metadata() | dict(metadata)
    del header["boxwright_checksum"]
    save_file(load_file(run / "model.safetensors") | dict(tensors), file, header)
    return file


def test_ids_beyond_a_float_come_back_exactly(detector, shapes, tmp_path):
    classes = [{"id": 2**40 + index, "name": name} for index, name in enumerate("abc")]
    model = edited_copy(detector, tmp_path / "big.safetensors", {"classes": json.dumps(classes)})
    boxwright("export", model, "--out", tmp_path / "model.onnx")
    image = shapes / "test/images/00000.jpg"
    best = run_onnx(tmp_path / "model.onnx", [Image.open(image)])["detection_classes"][0, 0]
    assert "abc"[best - 2**40] == predict(model, image)[0]["detections"][0]["class"]


def test_an_export_that_disagrees_is_not_written(classifier, tmp_path):
    too_large_for_fp16 = {"head.weight": np.full((3, 1280), 1e5, np.float32)}
    model = edited_copy(classifier, tmp_path / "huge.safetensors", tensors=too_large_for_fp16)
    result = boxwright("export", model, "--out", tmp_path / "model.onnx", "--fp16", status=1)
    assert "Leave out --fp16" in result.stderr
    assert [file.name for file in tmp_path.iterdir()] == [model.name]


def test_refusals(detector, exported, shapes, tmp_path):
    assert "--overwrite" in refusal("export", detector, "--out", exported)
    assert "ends in .onnx" in refusal("export", detector, "--out", detector / "model.safetensors")
    assert "already an export" in refusal("export", exported, "--out", tmp_path / "again.onnx")
    assert "runs in fp32" in refusal("eval", exported, shapes, "--precision", "bf16")
    assert "cannot load" in refusal("eval", write(tmp_path / "text.onnx", "text"), shapes)
    foreign = onnx.load(exported)
    del foreign.metadata_props[:]
    onnx.save(foreign, tmp_path / "foreign.onnx")
    assert "not a Boxwright model" in refusal("eval", tmp_path / "foreign.onnx", shapes)


def test_the_manuals_serving_example_runs(detector, exported, shapes, tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.DOTALL)
    assert len([line for line in code.splitlines() if line]) <= 10
    shutil.copy(exported, tmp_path)
    photo = shutil.copy(shapes / "test/images/00000.jpg", tmp_path / "photo.jpg")
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    expected = [item["class"] for item in predict(detector, photo, *FP32)[0]["detections"]]
    assert [line.split()[0] for line in printed.splitlines()] == expected != []


@pytest.mark.slow
def test_every_preset_exports(outlined, colours, tmp_path):
    for line in boxwright("models").stdout.splitlines():
        name = line.split()[0]
        if re.search(r"_[bd][2-7]$|v2_[ml]$|101|152", name):
            continue  # Only more of the same blocks, in files of up to 2 GB.
        data = colours if name.startswith("classifier") else outlined
        run = tmp_path / name
        boxwright("train", data, "--out", run, "--model", name, *QUICK, "train.steps=3")
        boxwright("export", run, "--out", run / "model.onnx")
        onnx.checker.check_model(run / "model.onnx", full_check=True)
        shutil.rmtree(run)
