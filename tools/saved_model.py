"""Makes a raw export a SavedModel with the TensorFlow Object Detection API's signature."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx2tf
import onnxruntime
import tensorflow as tf


def serving_function(network: Any, about: dict[str, str]) -> Any:
    canvas, nms = json.loads(about["preprocessing"]), json.loads(about["nms"])
    ids = tf.constant([item["id"] for item in json.loads(about["classes"])], tf.float32)
    whole = tf.constant([canvas["height"], canvas["width"]])

    def serve(input_tensor: Any) -> dict[str, Any]:
        placed = whole
        if canvas["fit"] == "letterbox":
            own = tf.shape(input_tensor)[1:3]
            placed = tf.clip_by_value((own * whole[::-1] + own[::-1] // 2) // own[::-1], 1, whole)
        colour = tf.constant(canvas["padding"], tf.float32)
        pixels = tf.round(tf.image.resize(input_tensor, placed)) - colour
        pixels = tf.image.pad_to_bounding_box(pixels, 0, 0, whole[0], whole[1]) + colour
        answers = network.signatures["serving_default"](images=pixels)
        boxes = tf.gather(answers["output_0"], [1, 0, 3, 2], axis=2)
        boxes, scores, labels, count = tf.image.combined_non_max_suppression(
            boxes[:, :, None] / tf.cast(tf.tile(placed, [2]), tf.float32),
            answers["output_1"],
            max_output_size_per_class=nms["class_limit"] or nms["limit"],
            max_total_size=nms["limit"],
            iou_threshold=float(nms["max_iou"]),
            score_threshold=float(nms["min_score"]),
        )
        return {
            "detection_boxes": boxes,
            "detection_scores": scores,
            "detection_classes": tf.where(scores > 0, tf.gather(ids, tf.cast(labels, tf.int32)), 0),
            "num_detections": tf.cast(count, tf.float32),
        }

    return serve


def check(network: Any, raw: str) -> None:
    """onnx2tf has to guess at the layouts of tensors."""
    session = onnxruntime.InferenceSession(raw)
    pixels = np.random.default_rng(0).random(session.get_inputs()[0].shape, np.float32) * 255
    answers = network.signatures["serving_default"](images=pixels)
    for index, expected in enumerate(session.run(None, {"images": pixels})):
        limit = 1e-3 * np.abs(expected).max()
        np.testing.assert_allclose(answers[f"output_{index}"], expected, atol=limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raw", help="the file that `boxwright export --raw` wrote")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--float", action="store_true", help="take float32 images, not uint8")
    args = parser.parse_args()
    about = {item.key: item.value for item in onnx.load(args.raw).metadata_props}
    if about.get("form") != "raw" or "nms" not in about or json.loads(about["nms"])["softness"]:
        parser.error(f"{args.raw} must be the --raw export of a detector with hard NMS")
    if args.out.exists():
        parser.error(f"{args.out} exists. Choose another folder")

    with tempfile.TemporaryDirectory() as folder:
        onnx2tf.convert(
            # It simplifies the file in place.
            input_onnx_file_path=shutil.copy(args.raw, folder),
            output_folder_path=folder,
            tflite_backend="tf_converter",
            output_signaturedefs=True,
            keep_shape_absolutely_input_names=["images"],
            non_verbose=True,
        )
        module = tf.Module()
        module.network = tf.saved_model.load(folder)
        check(module.network, args.raw)
        image = tf.TensorSpec([1, None, None, 3], tf.float32 if args.float else tf.uint8)
        module.__call__ = tf.function(
            serving_function(module.network, about), input_signature=[image]
        )
        tf.saved_model.save(module, str(args.out), signatures=module.__call__)


if __name__ == "__main__":
    main()
