"""Times the TensorFlow Object Detection API's own reader and training step: CONFIG STEPS."""

import statistics
import sys
import time
from typing import Any

import tensorflow as tf
from object_detection import inputs, model_lib_v2
from object_detection.builders import model_builder, optimizer_builder
from object_detection.utils import config_util

WARM_UP_STEPS = 3


def main(config_file: str, steps: str) -> None:
    configs = config_util.get_configs_from_pipeline_file(config_file)
    training = configs["train_config"]
    model = model_builder.build(configs["model"], is_training=True)
    optimizer, _ = optimizer_builder.build(training.optimizer, global_step=tf.Variable(0))
    reader = configs["train_input_config"]
    batches = iter(inputs.train_input(training, reader, configs["model"], model))

    def step() -> Any:
        features, labels = next(batches)
        return model_lib_v2.eager_train_step(
            model, features, labels, training.unpad_groundtruth_tensors, optimizer
        )["Loss/total_loss"]

    compiled = tf.function(step)
    seconds = []
    for _ in range(WARM_UP_STEPS + int(steps)):
        start = time.perf_counter()
        compiled().numpy()
        seconds.append(time.perf_counter() - start)
    print(1 / statistics.median(seconds[WARM_UP_STEPS:]))


if __name__ == "__main__":
    main(*sys.argv[1:])
