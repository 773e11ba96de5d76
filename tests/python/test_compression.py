import gzip
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.numpy_helper import to_array
from safetensors.numpy import load_file
from support import FAMILIES, NARROW, QUICK, boxwright, checkpoints, figures, read_events, refusal

ALL_THREE = ["compress.sparsity=0.5", "compress.clusters=8", "compress.quantize=true"]


def train(data, run, *options, steps=40):
    flags = ["--model", "classifier_resnet18", NARROW, "--weights", "none", "--size", 32]
    boxwright("train", data, "--out", run, *flags, "--steps", steps, *options)
    return run


def export(run, file, *flags):
    """The cells of each row of the comparison, after its name."""
    lines = boxwright("export", run, "--out", file, *flags).stdout.splitlines()
    return [[float(cell) for cell in line.split("  ", 1)[1].split()] for line in lines[1:]]


def weights_in(file):
    graph = onnx.load(file).graph
    stored = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    names = [node.input[1] for node in graph.node if node.op_type in ("Conv", "MatMul")]
    return [stored[name] for name in names if name in stored]


def sparsity_of(layers):
    return sum((layer == 0).sum() for layer in layers) / sum(layer.size for layer in layers)


def operators_that_run(file, folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    onnxruntime.InferenceSession(file, options)
    return {node.op_type for node in onnx.load(folder / "optimised.onnx").graph.node}


@pytest.mark.parametrize("form", [[], ["--raw"]], ids=["complete", "raw"])
def test_an_int8_detector_is_small_and_nearly_as_good(form, detector, shapes, tmp_path):
    file = tmp_path / "int8.onnx"
    (full_size, *_, full_ap, _), (size, zipped, _, ap, _) = export(detector, file, "--int8", *form)
    onnx.checker.check_model(file, full_check=True)
    assert size == pytest.approx(file.stat().st_size / 1e6, abs=0.01)
    assert zipped == pytest.approx(len(gzip.compress(file.read_bytes())) / 1e6, abs=0.02)
    assert full_size / size > 3.4
    assert full_ap == pytest.approx(figures(detector, "--precision", "fp32")["AP"], abs=0.002)
    assert ap == pytest.approx(figures(file, shapes)["AP"], abs=0.001)
    assert ap > full_ap - 0.03
    operators = operators_that_run(file, tmp_path)
    assert "QLinearConv" in operators
    assert not operators & {"Conv", "FusedConv"}


def test_int8_weights_cannot_overflow_without_vnni(classifier, tmp_path):
    full, small = export(classifier, tmp_path / "int8.onnx", "--int8")
    assert small[3] >= full[3] - 0.1
    for layer in weights_in(tmp_path / "int8.onnx"):
        assert layer.dtype == np.int8
        assert np.abs(layer).max() == (127 if layer.shape[1] == 1 else 64)


def test_a_model_file_needs_data_for_int8_alone(classifier, colours, shapes, tmp_path):
    model = shutil.copy(classifier / "model.safetensors", tmp_path)
    out = tmp_path / "model.onnx"
    assert "--data" in refusal("export", model, "--out", out, "--int8")
    assert "detection" in refusal("export", model, "--out", out, "--int8", "--data", shapes)
    assert not out.exists()
    assert [len(row) for row in export(model, out, "--fp16")] == [3, 3]
    flags = ["--int8", "--data", colours, "--overwrite"]
    right = export(model, out, *flags)[1][3]
    assert export(model, out, *flags, "--rename", "red=blue,blue=red")[1][3] < right - 0.3


@pytest.mark.parametrize("flags", [[], ["--int8"]], ids=["fp32", "int8"])
def test_the_export_has_the_sparsity_and_the_few_values(flags, compressed, tmp_path):
    rows = export(compressed, tmp_path / "model.onnx", *flags)
    layers = weights_in(tmp_path / "model.onnx")
    assert 0.5 <= sparsity_of(layers) < 0.501
    assert max(len(np.unique(layer)) for layer in layers) <= 8
    assert rows[-1][3] > 0.8


@pytest.fixture(scope="module")
def compressed(colours, tmp_path_factory):
    return train(colours, tmp_path_factory.mktemp("runs") / "run", *ALL_THREE, "checkpoint.keep=9")


def test_only_a_finished_model_is_kept(compressed):
    kept = [event["step"] for event in read_events(compressed, "eval") if event["is_best"]]
    assert min(kept) > 0.7 * 40


@pytest.mark.parametrize("kept", [3, 6])
def test_it_resumes_exactly(kept, compressed, colours, tmp_path):
    run = shutil.copytree(compressed, tmp_path / "run")
    for later in checkpoints(run)[kept:]:
        later.unlink()
    train(colours, run, *ALL_THREE, "checkpoint.keep=9")
    ours, theirs = (load_file(checkpoints(one)[-1]) for one in (run, compressed))
    assert ours.keys() == theirs.keys()
    assert all(np.array_equal(ours[name], theirs[name], equal_nan=True) for name in ours)


def test_a_fine_tuned_run_is_shown_beside_its_start(classifier, colours, tmp_path):
    flags = ["--weights", classifier, "--size", 64, "--steps", 1, "compress.sparsity=0.6"]
    boxwright("train", colours, "--out", tmp_path / "run", *flags)
    (size, zipped, *_), (same_size, less, *_) = export(tmp_path / "run", tmp_path / "model.onnx")
    assert same_size == size
    assert less < 0.6 * zipped
    assert sparsity_of(weights_in(tmp_path / "model.onnx")) == pytest.approx(0.6, abs=1e-4)
    assert "backbone_share: 0.3\n" in (tmp_path / "run/config.yaml").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_is_compressed(family, outlined, tmp_path):
    flags = ["--model", *FAMILIES[family], "--weights", "none", "--steps", 4, "--batch", 2]
    flags += ["--size", 96, "input.short_side=0"]  # For one graph, whose nodes are easy to read.
    boxwright("train", outlined, "--out", tmp_path / "run", *flags, *ALL_THREE)
    export(tmp_path / "run", tmp_path / "model.onnx", "--int8")
    assert "QLinearConv" in operators_that_run(tmp_path / "model.onnx", tmp_path)
    assert sparsity_of(weights_in(tmp_path / "model.onnx")) > 0.4


def test_a_clustered_model_with_two_canvases_exports(outlined, tmp_path):
    flags = ["--model", "dense_mobilenetv2", NARROW, "input.short_side=64", "compress.clusters=8"]
    boxwright("train", outlined, "--out", tmp_path / "run", *QUICK, "input.size=96", *flags)
    (size, *_), (small, *_) = export(tmp_path / "run", tmp_path / "model.onnx", "--int8")
    assert small < size < 2 * (tmp_path / "run/model.safetensors").stat().st_size / 1e6


def test_rounding_starts_when_it_is_told_to(colours, tmp_path):
    plain = train(colours, tmp_path / "plain", steps=20)
    rounded = train(colours, tmp_path / "rounded", "compress.quantize=true", steps=20)
    (first, second), (same, other) = (
        [event["loss"] for event in read_events(run, "train")] for run in (plain, rounded)
    )
    assert same == first
    assert other != second
    assert other == pytest.approx(second, rel=0.3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["compress.start=0.3"], "compress.sparsity"),
        (["compress.quantize_from=0.3"], "compress.quantize"),
        (["compress.sparsity=0.5", "compress.start=0.9"], "compress.end"),
        (["compress.sparsity=0.5", "compress.clusters=2"], "at least 3"),
        (["compress.sparsity=80"], "between 0 and 0.99"),
    ],
)
def test_senseless_options_are_refused(options, words, colours, tmp_path):
    assert words in refusal("train", colours, "--out", tmp_path, *QUICK, *options)
