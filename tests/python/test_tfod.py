"""A project of the TensorFlow Object Detection API, used as its scripts use it."""

import json
import math
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from PIL import Image
from safetensors.torch import load_file
from support import ROOT, boxwright, figures, predict, read_events, refusal, write
from tfod_bundle import write_checkpoint

LAYERS = """conv_hyperparams {
  activation: RELU_6
  regularizer { l2_regularizer { weight: 0.00004 } }
  initializer { truncated_normal_initializer { stddev: 0.03 } }
  batch_norm { scale: true decay: 0.9 }
}"""
PIPELINE = f"""model {{ ssd {{
  num_classes: CLASSES
  image_resizer {{ fixed_shape_resizer {{ height: 64 width: 96 }} }}
  feature_extractor {{ type: "ssd_mobilenet_v1_keras" num_layers: 2
    override_base_feature_extractor_hyperparams: true {LAYERS} }}
  box_coder {{ faster_rcnn_box_coder {{}} }}
  matcher {{ argmax_matcher {{ force_match_for_each_row: true }} }}
  similarity_calculator {{ iou_similarity {{}} }}
  anchor_generator {{ ssd_anchor_generator {{ num_layers: 2 aspect_ratios: [1, 2] }} }}
  box_predictor {{ convolutional_box_predictor {{ kernel_size: 1 use_dropout: false {LAYERS} }} }}
  loss {{
    classification_loss {{ weighted_sigmoid_focal {{ alpha: 0.75 }} }}
    localization_loss {{ weighted_smooth_l1 {{}} }}
  }}
  post_processing {{
    batch_non_max_suppression {{ max_detections_per_class: 4 max_total_detections: 10 }}
    score_converter: SIGMOID
  }}
}} }}
train_config {{
  batch_size: 4
  num_steps: 8
  data_augmentation_options {{ random_horizontal_flip {{}} }}
  data_augmentation_options {{ ssd_random_crop {{}} }}
  optimizer {{ momentum_optimizer {{ learning_rate {{ cosine_decay_learning_rate {{
    learning_rate_base: 0.01 total_steps: 8 warmup_learning_rate: 0.002 warmup_steps: 2
  }} }} }} }}
}}
train_input_reader {{
  label_map_path: "data/label_map.pbtxt"
  tf_record_input_reader {{ input_path: "data/train*" }}
}}
eval_input_reader {{
  label_map_path: "data/label_map.pbtxt"
  tf_record_input_reader {{ input_path: "data/val*" }}
}}
"""


@pytest.fixture(scope="module")
def config(shapes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    boxwright("data", "convert", shapes, "--to", "tfrecord", "--out", folder / "data")
    count = (folder / "data/label_map.pbtxt").read_text().count("item")
    return write(folder / "pipeline.config", PIPELINE.replace("CLASSES", str(count)))


def train(config, run, *more):
    return boxwright("train", f"--pipeline_config_path={config}", f"--model_dir={run}", *more)


@pytest.fixture(scope="module")
def run(config):
    train(config, config.parent / "training", "--checkpoint_every_n=4", "--alsologtostderr")
    return config.parent / "training"


def options(config, *overrides):
    return yaml.safe_load(boxwright("config", "--config", config, *overrides).stdout)


def edited(config, folder, old, new):
    assert old in config.read_text()
    return write(folder / "edited.config", config.read_text().replace(old, new))


def test_a_run_has_the_apis_tags(run):
    (training,), (evaluation,) = (run.rglob(f"{part}/*tfevents*") for part in ("train", "eval"))
    for tag in ("Loss/total_loss", "Loss/regularization_loss", "learning_rate", "steps_per_sec"):
        assert tag.encode() in training.read_bytes()
    for tag in ("DetectionBoxes_Precision/mAP@.50IOU", "Loss/localization_loss"):
        assert tag.encode() in evaluation.read_bytes()


def test_a_run_resumes_exactly_from_the_config_saved_with_it(run, tmp_path):
    last = "checkpoints/step-00000008.safetensors"
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / last).unlink()
    assert "Resuming from step" in train(copy / "pipeline.config", copy).stderr
    unbroken, resumed = load_file(run / last), load_file(copy / last)
    assert [name for name in unbroken if not unbroken[name].equal(resumed[name])] == []


def test_a_config_in_the_run_folder_is_not_replaced(config, tmp_path):
    own = edited(config, tmp_path, '"data/', f'"{config.parent}/data/').rename(
        tmp_path / "pipeline.config"
    )
    text = own.read_text()
    train(own, tmp_path, "--num_train_steps=1")
    assert own.read_text() == text
    assert "num_steps: 1\n" in (tmp_path / "as_run.pipeline.config").read_text()


def test_a_saved_config_that_was_edited_is_not_replaced(run, tmp_path):
    text = (run / "pipeline.config").read_text() + "# My note\n"
    train(write(tmp_path / "pipeline.config", text), tmp_path, "--num_train_steps=1")
    assert (tmp_path / "pipeline.config").read_text() == text


def test_an_export_keeps_the_options_that_its_config_does_not_change(config, tmp_path):
    train(config, tmp_path / "run", "--num_train_steps=1", "--size=192", "model.min_score=0.3")
    flags = [f"--pipeline_config_path={config}", f"--output_directory={tmp_path}", "--raw"]
    change = "model.ssd.post_processing.batch_non_max_suppression.iou_threshold=0.25"
    boxwright("export", tmp_path / "run", change, *flags)
    about = (
        onnxruntime.InferenceSession(tmp_path / "model.onnx").get_modelmeta().custom_metadata_map
    )
    nms, canvas = json.loads(about["nms"]), json.loads(about["preprocessing"])
    assert (canvas["width"], nms["min_score"], nms["max_iou"]) == (192, 0.3, 0.25)


def test_eval_takes_overrides(config, run):
    other = f"eval_input_path={config.parent}/data/test*"
    assert figures(run, "--config", config, other) == figures(
        run, config.parent / "data", "--split", "test"
    )


def test_a_label_map_that_is_missing_or_contradicts_the_model_is_refused(
    config, run, shapes, tmp_path
):
    flags = ["--config", config, "--out", tmp_path / "out.onnx"]
    assert "no typo.pbtxt" in refusal("train", shapes, *flags, "--label-map", "typo.pbtxt")
    other = write(tmp_path / "map.pbtxt", "item { name: 'circle' id: 3 }")
    assert "'circle' is 3" in refusal("export", run, *flags, f"label_map_path={other}")


def test_typed_weights_count_over_the_folders_checkpoint(config, tmp_path):
    write_checkpoint(tmp_path / "ckpt-1", {"other/kernel": torch.ones(3)})
    assert "does not fit" in refusal("train", "--config", config, "--out", tmp_path)
    train(config, tmp_path, "--num_train_steps=1", "--weights", "none")


def test_continuous_evaluation_scores_each_checkpoint(config, run):
    watched = train(config, run, f"--checkpoint_dir={run}", "--eval_timeout=1")
    assert "AP" in watched.stdout


# The rates of steps 9, 19, 29 and 39, counted from 0.
SCHEDULES = {
    "cosine_decay_learning_rate { total_steps: 35 warmup_steps: 15 }": [
        *(0.0068, 0.005 * (1 + math.cos(0.2 * math.pi)), 0.005 * (1 + math.cos(0.7 * math.pi)), 0)
    ],
    "manual_step_learning_rate { initial_learning_rate: 0.001 warmup: true"
    " schedule { step: 18 learning_rate: 0.003 } schedule { step: 39 learning_rate: 0.0005 } }": [
        *(0.002, 0.003, 0.003, 0.0005)
    ],
    "exponential_decay_learning_rate { initial_learning_rate: 0.004 decay_steps: 10"
    " decay_factor: 0.5 min_learning_rate: 0.0007 }": [0.004, 0.002, 0.001, 0.0007],
}


@pytest.mark.parametrize("schedule", SCHEDULES, ids=["cosine", "manual", "exponential"])
def test_the_rate_follows_the_schedule(config, tmp_path, schedule):
    override = "train_config { optimizer { momentum_optimizer { learning_rate {" + schedule + "}}}}"
    flags = [
        "--num_train_steps=40",
        "--sample_1_of_n_eval_examples=20",
        "train.eval_every_steps=40",
    ]
    train(config, tmp_path, f"--config_override={override}", *flags)
    rates = [event["lr"] for event in read_events(tmp_path, "train")]
    assert rates == pytest.approx(SCHEDULES[schedule], rel=1e-4)


def test_edits_are_written_back(config, tmp_path):
    edits = ["batch_size=3", "learning_rate=0.1", "train_input_path=a b.record,c.record"]
    edits += ["model.ssd.post_processing.batch_non_max_suppression.iou_threshold=0.25"]
    edits += ["train_config.data_augmentation_options.0.random_horizontal_flip.probability=0.2"]
    boxwright("config", "--config", config, "--out", tmp_path / "new.config", *edits)
    text = (tmp_path / "new.config").read_text()
    assert "warmup_learning_rate: 0.02\n" in text
    after = options(tmp_path / "new.config")
    assert (after["train"]["batch"], after["optimizer"]["lr"]) == (3, 0.1)
    assert (after["model"]["nms_iou"], after["augment"]["flip"]) == (0.25, 0.2)
    assert after["data"]["path"] == ["a b.record", "c.record"]
    assert "--overwrite" in refusal("config", "--config", config, "--out", tmp_path / "new.config")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("batch_size: 4", "batch_sise: 4", ["batch_sise", "did you mean batch_size"]),
        ("batch_size: 4", "batch_size: four", ["four"]),
        ("batch_size: 4", "batch_size: 0", ["train.batch"]),
        ("use_dropout: false", "use_dropout: true", ["use_dropout", "Set it to false"]),
        ("num_layers: 2\n", "num_layers: 2 depth_multiplier: 0.5\n", ["depth_multiplier"]),
        ("_v1_keras", "_v9_keras", ["ssd_mobilenet_v9_keras", "docs/tfod.md"]),
        ("ssd_random_crop", "random_black_patches", ["random_black_patches"]),
        ('"data/train*"', r'"C:\Users\me\train.record"', ["forward slashes"]),
    ],
)
def test_a_mistake_is_named_with_its_line(config, tmp_path, old, new, words):
    text = config.read_text()
    line = text[: text.index(old)].count("\n") + 1
    message = refusal("config", "--config", edited(config, tmp_path, old, new))
    assert [word for word in [f"edited.config:{line}", *words] if word not in message] == []


def test_a_config_from_notepad_reads_the_same(config):
    file = config.with_name("notepad.config")
    file.write_text(config.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert options(file) == options(config)


def test_missing_files_are_listed_together(config, tmp_path):
    moved = shutil.copy(config, tmp_path)
    message = refusal(
        "train", "--config", moved, "--out", tmp_path / "run", "fine_tune_checkpoint=PATH/ckpt-0"
    )
    for key in ("fine_tune_checkpoint", "label_map_path", "train_input_path", "eval_input_path"):
        assert message.count(f"{key}=PATH") == 1
    assert "--weights hf:timm/mobilenetv1" in message
    assert not (tmp_path / "run").exists()


def test_too_few_classes_are_refused(config, tmp_path):
    assert "Add num_classes=" in refusal(
        "train", "--config", config, "--out", tmp_path, "num_classes=1"
    )


def test_other_data_keeps_the_label_maps_ids(config, shapes, tmp_path):
    names = yaml.safe_load((shapes / "data.yaml").read_text())["names"]
    names = list(names.values()) if isinstance(names, dict) else names
    ids = {name: 20 - 3 * index for index, name in enumerate(names)}
    label_map = write(
        tmp_path / "map.pbtxt", "".join(f"item {{ name: '{n}' id: {i} }}" for n, i in ids.items())
    )
    train(config, tmp_path / "run", shapes, f"label_map_path={label_map}", "--num_train_steps=1")
    boxwright("export", tmp_path / "run", "--out", tmp_path / "model.onnx")
    about = (
        onnxruntime.InferenceSession(tmp_path / "model.onnx").get_modelmeta().custom_metadata_map
    )
    assert {one["name"]: one["id"] for one in json.loads(about["classes"])} == ids


@pytest.mark.parametrize(
    ("kind", "dtype"), [("image_tensor", np.uint8), ("float_image_tensor", np.float32)]
)
def test_the_exporters_flags(config, run, shapes, tmp_path, kind, dtype):
    flags = [f"--pipeline_config_path={config}", f"--trained_checkpoint_dir={run}"]
    boxwright("export", *flags, f"--output_directory={tmp_path}", f"--input_type={kind}")
    assert options(tmp_path / "pipeline.config")["model"] == options(config)["model"]
    photo = next(shapes.rglob("*.jpg"))
    pixels = np.asarray(Image.open(photo), dtype)[None]
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    scores, ids = session.run(["detection_scores", "detection_classes"], {"input_tensor": pixels})
    for model in (run, tmp_path / "model.onnx"):
        (line,) = predict(model, photo, "--threshold", 0, "--precision", "fp32")
        np.testing.assert_allclose(
            scores[0], [one["score"] for one in line["detections"]], atol=2e-3
        )
    assert np.bincount(ids[0].astype(int)).max() == 4


@pytest.mark.parametrize(
    "flag",
    [
        "--input_type=tf_example",
        "--input_type=encoded_image_string_tensor",
        "--use_side_inputs=True",
    ],
)
def test_other_inputs_are_refused_by_name(run, tmp_path, flag):
    assert flag.split("=")[0] in refusal("export", run, f"--output_directory={tmp_path}", flag)


@pytest.mark.skipif("BOXWRIGHT_ONNX2TF_PYTHON" not in os.environ, reason="it needs onnx2tf")
def test_a_saved_model_gives_the_exports_answers(detector, exported, shapes, tmp_path, monkeypatch):
    python = os.environ["BOXWRIGHT_ONNX2TF_PYTHON"]
    monkeypatch.setenv("PATH", str(Path(python).parent), prepend=":")  # It calls onnxsim.
    boxwright("export", detector, "--raw", "--out", tmp_path / "raw.onnx")
    subprocess.run(
        [python, ROOT / "tools/saved_model.py", "raw.onnx", "saved"], cwd=tmp_path, check=True
    )
    pixels = np.asarray(Image.open(min(shapes.rglob("*.jpg"))).resize((211, 150)))[None]
    np.save(tmp_path / "in.npy", pixels)
    code = """import numpy as np, tensorflow as tf
np.savez("out.npz", **tf.saved_model.load("saved")(np.load("in.npy")))"""
    subprocess.run([python, "-c", code], cwd=tmp_path, check=True)
    names = ["detection_boxes", "detection_scores", "detection_classes"]
    expected = onnxruntime.InferenceSession(exported).run(names, {"input_tensor": pixels})
    for name, values in zip(names, expected, strict=True):
        np.testing.assert_allclose(
            np.load(tmp_path / "out.npz")[name][0, :5], values[0, :5], atol=2e-3
        )


def keras_layers(weights):
    """The run's own weights, laid out and named as the API would store them."""
    variables = {}
    convolutions = [
        name for name, one in weights.items() if name.startswith("backbone") and one.dim() == 4
    ]
    assert len(convolutions) == 27
    order = ["conv_stem bn1"]
    for block in sorted(
        {tuple(map(int, name.split(".")[2:4])) for name in convolutions if "blocks" in name}
    ):
        start = "blocks.{}.{}".format(*block)
        order += [f"{start}.conv_dw {start}.bn1", f"{start}.conv_pw {start}.bn2"]
    for index, (convolution, norm) in enumerate(map(str.split, order)):
        layer = "model/_feature_extractor/classification_backbone/layer_with_weights-{}/{}"
        kernel = weights[f"backbone.{convolution}.weight"]
        if convolution.endswith("dw"):
            variables[layer.format(2 * index, "depthwise_kernel")] = kernel.permute(2, 3, 0, 1)
        else:
            variables[layer.format(2 * index, "kernel")] = kernel.permute(2, 3, 1, 0)
        names = {
            "gamma": "weight",
            "beta": "bias",
            "moving_mean": "running_mean",
            "moving_variance": "running_var",
        }
        for theirs, ours in names.items():
            variables[layer.format(2 * index + 1, theirs)] = weights[f"backbone.{norm}.{ours}"]
    for level in range(2):
        for ours, theirs in (
            ("box_head", f"box_encodings/{level}/_box_encoder_layers"),
            ("class_head", f"class_predictions_with_background/{level}/_class_predictor_layers"),
        ):
            kernel, bias = (weights[f"{ours}.{level}.output.{part}"] for part in ("weight", "bias"))
            rows = torch.arange(len(bias)) ^ (ours == "box_head")  # There, y comes before x.
            layer = f"model/_box_predictor/_prediction_heads/{theirs}/0"
            variables[f"{layer}/kernel"] = kernel[rows].flatten(1).T[None, None]
            variables[f"{layer}/bias"] = bias[rows]
    return variables


@pytest.fixture(scope="module")
def theirs(config, run):
    folder = config.parent / "exported"
    write_checkpoint(
        folder / "checkpoint/ckpt-3", keras_layers(load_file(run / "model.safetensors"))
    )
    shutil.copy(run / "pipeline.config", folder)
    return folder


def test_a_tensorflow_checkpoint_predicts_and_scores(run, theirs, shapes):
    photos = [shapes / "val/images", "--threshold", 0]
    assert predict(theirs, *photos) == predict(run, *photos)
    assert figures(theirs)["AR100"] == figures(run)["AR100"]


@pytest.mark.parametrize("kind", ["classification", "detection", "full"])
def test_a_tensorflow_checkpoint_starts_a_run(config, run, theirs, tmp_path, kind):
    start = [
        f"fine_tune_checkpoint={theirs}/checkpoint/ckpt-3",
        f"fine_tune_checkpoint_type={kind}",
    ]
    train(config, tmp_path, *start, "--num_train_steps=1", "learning_rate=1e-9")
    before, after = (load_file(one / "model.safetensors") for one in (run, tmp_path))
    for name, is_loaded in (
        ("backbone.conv_stem.weight", True),
        ("box_head.1.output.weight", kind == "full"),
    ):
        assert before[name].allclose(after[name], atol=1e-5) == is_loaded


def test_other_checkpoints_get_a_command_that_works(config, tmp_path):
    write_checkpoint(
        tmp_path / "model.ckpt", {"MobilenetV1/weights": torch.ones(3)}, has_graph=False
    )
    for file, cause in (
        (tmp_path / "model.ckpt", "TensorFlow 1"),
        (write(tmp_path / "a.h5", "x"), "Keras"),
    ):
        message = refusal(
            "train", "--config", config, "--out", tmp_path / "run", f"fine_tune_checkpoint={file}"
        )
        assert cause in message
        assert "--weights hf:timm/" in message


@pytest.mark.parametrize("part", ["index", "data-00000-of-00001"])
def test_a_damaged_checkpoint_is_refused(theirs, shapes, tmp_path, part):
    file = shutil.copytree(theirs, tmp_path / "copy") / f"checkpoint/ckpt-3.{part}"
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    assert "damaged" in refusal("predict", tmp_path / "copy", shapes / "val/images")
