import json
import shutil

import pytest
import yaml
from safetensors import safe_open
from safetensors.numpy import save_file
from support import QUICK, boxwright, figures, predict, read_events, refusal, write

SHORT = ["--weights", "none", "--size", "64", "--steps", "6"]


def test_a_detector_learns(detector, shapes):
    assert figures(detector, shapes, "--split", "test")["AP50"] > 0.7


def test_the_saved_model_is_the_best_one_and_works_alone(detector, shapes, tmp_path):
    best = max(event["AP"] for event in read_events(detector, "eval"))
    assert json.loads((detector / "summary.json").read_text())["best"]["AP"] == best
    assert figures(shutil.copy(detector / "model.safetensors", tmp_path), shapes)["AP"] == best


def test_safetensors_opens_a_model(detector):
    with safe_open(detector / "model.safetensors", "pt") as model:
        assert model.get_tensor("backbone.conv_stem.weight").shape == (32, 3, 3, 3)
        assert model.metadata()["format_version"] == "1"
        assert json.loads(model.metadata()["classes"])[0] == {"id": 0, "name": "circle"}


def test_a_classifier_learns(classifier, colours):
    assert figures(classifier)["top1"] > 0.9
    assert predict(classifier, colours / "red/0.png")[0]["classes"][0]["class"] == "red"


def test_the_saved_config_repeats_the_run_exactly(shapes, tmp_path):
    boxwright("train", shapes.name, "--out", tmp_path / "a", *SHORT, cwd=shapes.parent)
    config = tmp_path / "a/config.yaml"
    assert yaml.safe_load(config.read_text())["train"]["batch"] != "auto"
    boxwright("train", "--config", config, "--out", tmp_path / "b", "runtime.loader_threads=3")
    boxwright("train", "--config", config, "--out", tmp_path / "c", "--seed", 1)
    a, b, c = ((tmp_path / name / "model.safetensors").read_bytes() for name in "abc")
    assert a == b
    assert a != c


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("dense_mobilenetv2", ["--precision", "bf16"]),
        ("dense_mobilenetv2", ["--precision", "fp32", "--threads", "3"]),
        ("dense_mobilenetv2", ["--precision", "fp16"]),
        ("dense_mobilenetv2", ["optimizer.name=sgd"]),
        ("dense_mobilenetv2", ["optimizer.name=rmsprop", "model.label_smoothing=0.1"]),
        ("dense_resnet18", []),
    ],
)
def test_the_loss_falls(model, options, shapes, tmp_path):
    length = ["--weights", "none", "--size", 64, "--steps", 30, "--batch", 4]
    boxwright("train", shapes, "--out", tmp_path, "--model", model, *length, *options)
    losses = [event["losses"]["box"] for event in read_events(tmp_path, "train")]
    assert losses[-1] < losses[0]


@pytest.mark.slow
def test_every_preset_takes_a_step():
    for line in boxwright("models").stdout.splitlines():
        options = ["--batch", 2, "--size", 64, "--steps", 1, "--json"]
        result = json.loads(boxwright("bench", "--model", line.split()[0], *options).stdout)
        assert result["images_per_second"] > 0
        assert result["peak_rss_mb"] > 0


def test_a_run_is_replaced_only_when_asked_and_other_files_stay(shapes, tmp_path):
    boxwright("train", shapes, "--out", tmp_path, *QUICK)
    notes = write(tmp_path / "notes.txt", "mine")
    model = (tmp_path / "model.safetensors").read_bytes()
    assert "--overwrite" in refusal("train", shapes, "--out", tmp_path, *QUICK, "--seed", 1)
    refusal("train", shapes, "--out", tmp_path, "--overwrite", "--weights", "missing.safetensors")
    assert (tmp_path / "model.safetensors").read_bytes() == model
    length = [*SHORT, "train.steps=99", "train.eval_every_steps=99"]
    diverging = ["--overwrite", "--lr", 100, "optimizer.name=sgd", "optimizer.weight_decay=10"]
    failed = boxwright("train", shapes, "--out", tmp_path, *length, *diverging, status=1)
    assert "in a row were not finite" in failed.stderr
    write(tmp_path / "model.safetensors", "half trained")
    boxwright("train", shapes, "--out", tmp_path, *length, *diverging, "--seed", 2, status=1)
    assert (tmp_path / "replaced.safetensors").read_bytes() == model
    boxwright("train", shapes, "--out", tmp_path, "--overwrite", *QUICK, "--seed", 1)
    assert not (tmp_path / "replaced.safetensors").exists()
    assert (tmp_path / "model.safetensors").read_bytes() != model
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "classifier_resnet18"], "is labelled for detection. Use --model gfl_"),
        (["--device", "cuda"], "CUDA"),
        (["--epochs", "1.5"], "--epochs: train.epochs is '1.5', but must be a whole number"),
    ],
)
def test_refusals_come_before_any_output(options, message, shapes, tmp_path):
    assert message in refusal("train", shapes, "--out", tmp_path / "run", *options)
    assert not (tmp_path / "run").exists()


def test_a_run_is_never_written_into_the_data(shapes):
    assert "which is an input" in refusal("train", shapes, "--out", shapes / "run", *QUICK)


def test_damaged_and_newer_models_are_refused(detector, shapes, tmp_path):
    whole = (detector / "model.safetensors").read_bytes()
    file = tmp_path / "model.safetensors"
    file.write_bytes(whole[:-1])
    assert "cut short" in refusal("eval", file, shapes)
    file.write_bytes(whole[:-5] + b"spoil")
    assert "checksum does not match" in refusal("eval", file, shapes)
    save_file({}, file, {"format": "boxwright", "format_version": "9"})
    assert "Upgrade Boxwright" in refusal("eval", file, shapes)
