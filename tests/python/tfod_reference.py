"""Runs in the TensorFlow Object Detection API's own Python: CONFIG BATCH.npz FOLDER.

Writes a checkpoint with random weights, and what the API computes from it.
"""

import sys

import numpy as np
import tensorflow as tf
from object_detection.builders import model_builder, optimizer_builder
from object_detection.utils import config_util

STEPS = 2  # By the third, TensorFlow differs from itself by 2% between its two sets of kernels.


def layers_of(model, kind):
    return [one for one in model._flatten_layers() if isinstance(one, kind)]


def predict(model, images):
    pixels, shapes = model.preprocess(images)
    return model.predict(pixels, shapes), shapes


def randomise(model, images):
    random = np.random.default_rng(0)
    for variable in model.trainable_variables:
        if variable.name.startswith(("top_conv", "logits")):
            variable.assign(
                tf.zeros_like(variable)
            )  # EfficientNet's unused top, which is penalised.
        elif "gamma" in variable.name:
            variable.assign(random.uniform(0.3, 0.7, variable.shape))
        elif "kernel" in variable.name:
            inputs = np.prod(variable.shape[: 2 if "depthwise_kernel" in variable.name else 3])
            variable.assign(random.normal(0, inputs**-0.5, variable.shape))
        else:
            variable.assign_add(random.uniform(-0.1, 0.3, variable.shape))
    norms = [one for one in layers_of(model, tf.keras.layers.Layer) if hasattr(one, "moving_mean")]
    for norm in norms:
        norm.momentum = 0
    predict(model, images)
    for norm in norms:  # The coarsest maps have too few cells for a fair variance.
        norm.moving_variance.assign_add(0.01 * tf.ones_like(norm.moving_variance))


def train(model, config, images):
    optimizer, _ = optimizer_builder.build(config.optimizer, global_step=(step := tf.Variable(0)))
    for _ in range(STEPS):
        with tf.GradientTape() as tape:
            losses = model.loss(*predict(model, images))
            losses["Loss/regularization_loss"] = tf.add_n(model.regularization_losses())
            total = tf.add_n(list(losses.values()))
        gradients = tape.gradient(total, model.trainable_variables)
        if config.gradient_clipping_by_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, config.gradient_clipping_by_norm)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))  # noqa: B905
        step.assign_add(1)
        yield [
            losses[f"Loss/{n}_loss"] for n in ("classification", "localization", "regularization")
        ]


def main(config_file, batch_file, folder):
    configs = config_util.get_configs_from_pipeline_file(config_file)
    batch = np.load(batch_file)
    images = tf.constant(batch["images"], tf.float32)
    tf.keras.backend.set_learning_phase(True)
    model = model_builder.build(configs["model"], is_training=True)
    predict(model, images)
    for layer in layers_of(model, tf.keras.layers.Dropout):
        layer.rate = 0  # EfficientNet's stochastic depth, which no other program could draw alike.
    randomise(model, images)
    prefix = tf.train.Checkpoint(model=model).save(f"{folder}/checkpoint/ckpt")
    for name, part in model.restore_from_objects("classification").items():
        tf.train.Checkpoint(**{name: part}).write(f"{folder}/classifier/ckpt-1")

    size = np.array(batch["images"].shape[1:3] * 2, np.float32)
    rows = list(enumerate(batch["counts"]))
    model.provide_groundtruth(
        [tf.constant(batch["boxes"][i, :n, [1, 0, 3, 2]].T / size) for i, n in rows],
        [tf.one_hot(batch["labels"][i, :n], model.num_classes) for i, n in rows],
    )
    losses = np.array(list(train(model, configs["train_config"], images)))

    tf.keras.backend.set_learning_phase(False)
    model = model_builder.build(configs["model"], is_training=False)
    tf.train.Checkpoint(model=model).restore(prefix).expect_partial()
    outputs, shapes = predict(model, images)
    found = model.postprocess(outputs, shapes)
    np.savez(
        f"{folder}/answers.npz",
        losses=losses,
        anchors=(outputs["anchors"] * size).numpy()[:, [1, 0, 3, 2]],
        boxes=(found["detection_boxes"] * size).numpy()[..., [1, 0, 3, 2]],
        scores=found["detection_scores"],
        labels=found["detection_classes"],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
