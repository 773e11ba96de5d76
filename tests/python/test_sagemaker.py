"""Jobs that are laid out as SageMaker lays them out."""

import json
import os
import shutil
import tarfile

import pytest
from support import boxwright, checkpoints, figures, refusal, start, wait_until, write

SMALL = {"weights": "none", "size": "64", "batch": "4", "model.backbone.width": "0.35"}


@pytest.fixture
def job(shapes, tmp_path, own_cache):
    root = tmp_path / "ml"
    shutil.copytree(shapes, root / "input/data/train")
    write(
        root / "input/config/resourceconfig.json", {"current_host": "algo-1", "hosts": ["algo-1"]}
    )
    write(root / "input/config/inputdataconfig.json", {"train": {"TrainingInputMode": "File"}})
    return root


def given(root, hyperparameters):
    write(root / "input/config/hyperparameters.json", hyperparameters)
    return {"SAGEMAKER_BASE_DIR": str(root)}


def pack(folder, archive, name):
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(folder, arcname=name)


@pytest.mark.parametrize("ranks", ["1", "2"])
def test_a_stopped_job_resumes_and_leaves_its_model(ranks, job, shapes, tmp_path):
    unbroken = shutil.copytree(job, tmp_path / "unbroken")
    options = {**SMALL, "steps": "150", "ranks": ranks, "sagemaker_job_name": '"first"'}
    env = given(job, options)
    process = start(["train"], env={**os.environ, **env})
    wait_until((job / "checkpoints/model.safetensors").exists, process)
    process.terminate()
    assert "Stopped at step" in process.communicate()[1]
    assert (job / "model/model.safetensors").exists()
    assert not (job / "output/failure").exists()

    # The service starts a new container, and restores only the checkpoints.
    shutil.rmtree(job / "model")
    shutil.rmtree(job / "output")
    assert "Resuming from step" in boxwright("train", env=env).stderr
    boxwright("train", env=given(unbroken, options))
    model = "model/model.safetensors"
    assert (job / model).read_bytes() == (unbroken / model).read_bytes()
    assert figures(job / "model", shapes)["AP"] is not None
    assert json.loads((job / "output/data/summary.json").read_text())["steps"] == 150
    assert (job / "output/data/report.html").exists()


@pytest.mark.parametrize("inner", [".", "run"])
def test_channels_may_be_archives(inner, job, shapes, detector):
    shutil.rmtree(job / "input/data")
    pack(shapes, job / "input/data/training/shapes.tar.gz", "shapes")
    pack(detector, job / "input/data/weights/model.tar.gz", inner)
    write(job / "input/data/config/small.yaml", "train:\n  seed: 7\n")
    options = {"steps": "2", "size": "96", "Optimizer.Name": '"sgd"', "deterministic": "True"}
    assert "Class outputs kept" in boxwright("train", env=given(job, options)).stderr
    config = (job / "model/config.yaml").read_text()
    assert "seed: 7" in config and "name: sgd" in config and "deterministic: true" in config


def test_a_validation_channel_is_used(job, shapes):
    shutil.copytree(shapes, job / "input/data/validation")
    boxwright("train", env=given(job, {**SMALL, "steps": "1"}))
    assert "input/data/validation" in (job / "model/config.yaml").read_text()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"epoks": "3"}, "--epoks"),
        ({"train.sed": "3", "ranks": "2"}, "train.seed"),
        ({"model_dir": "s3://bucket"}, "model_dir"),
    ],
)
def test_a_mistake_is_the_reason_for_the_failure(options, reason, job):
    assert reason in refusal("train", env=given(job, {**SMALL, **options}))
    assert reason in (job / "output/failure").read_text()[:1024]
    assert checkpoints(job / "checkpoints") == []
    assert not (job / "model").exists()


def test_what_it_cannot_honour_is_refused(job):
    env = given(job, SMALL)
    write(job / "input/config/inputdataconfig.json", {"train": {"TrainingInputMode": "Pipe"}})
    assert "File or FastFile" in refusal("train", env=env)
    write(job / "input/config/resourceconfig.json", {"hosts": ["algo-1", "algo-2"]})
    assert "2 instances" in refusal("train", env=env)
    assert "2 instances" in (job / "output/failure").read_text()
