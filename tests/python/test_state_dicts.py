"""--weights takes what torch.save wrote, and runs nothing in it."""

import argparse
import os
import random
import re

import pytest
import timm
import torch
from safetensors.torch import load_file
from support import boxwright, refusal, write, write_noise
from torchvision.models import detection

UNCHANGED = ["--size", 32, "--steps", 1, "--batch", 2, "--lr", 0, "train.freeze_norm=*"]


def start(data, weights, run, *options):
    log = boxwright("train", data, "--out", run, "--weights", weights, *UNCHANGED, *options).stderr
    return load_file(run / "model.safetensors"), log


class Trap:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return os.mkdir, (str(self.file),)


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("is_zip", [True, False])
def test_a_training_checkpoint_loads_and_nothing_in_it_runs(is_zip, protocol, colours, tmp_path):
    model = timm.create_model("mobilenetv3_small_100").to(memory_format=torch.channels_last).half()
    checkpoint = {
        "args": argparse.Namespace(lr=0.1, seed=2**70, trap=Trap(tmp_path / "ran")),
        "state_dict": torch.nn.DataParallel(model).state_dict(),
    }
    file = tmp_path / "weights.pth.tar"
    torch.save(checkpoint, file, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    ours, _ = start(colours, file, tmp_path / "run", "--model", "classifier_mobilenetv3_small")
    for name, parameter in model.named_parameters():
        assert name.startswith("classifier") or ours[f"backbone.{name}"].equal(parameter.float())
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("is_zip", [True, False])
def test_damage_gets_a_refusal(is_zip, colours, tmp_path):
    file = tmp_path / "weights.pth"
    torch.save(torch.nn.BatchNorm2d(3).state_dict(), file, _use_new_zipfile_serialization=is_zip)
    whole = file.read_bytes()
    chance = random.Random(0)
    for _ in range(10):
        at = chance.randrange(16, len(whole) // 2)
        file.write_bytes(whole[:at] + chance.randbytes(1) + whole[at + chance.choice([1, 9999]) :])
        assert str(file) in refusal("train", colours, "--out", tmp_path / "run", "--weights", file)


def test_a_pickled_model_is_refused_with_the_remedy(colours, tmp_path):
    torch.save(torch.nn.Linear(2, 2), tmp_path / "a.pt")
    command = ["train", colours, "--out", tmp_path / "run", "--weights", tmp_path / "a.pt"]
    assert "torch.save(model.state_dict(), FILE)" in refusal(*command)


def as_first_published(name):
    name = re.sub(r"(_blocks\.\d)\.0", r"\1", name)
    return re.sub(r"conv\.(\d)\.0", lambda found: f"conv.{2 * int(found[1])}", name)


def test_coco_weights_keep_the_outputs_of_coco_classes(tmp_path):
    for index in range(12):
        write_noise(tmp_path / f"data/{index}.jpg", index)
        write(tmp_path / f"data/{index}.txt", f"{index % 2} 0.5 0.5 0.4 0.4")
    write(tmp_path / "data/classes.txt", "gecko\ndog")
    model = detection.retinanet_resnet50_fpn(weights_backbone=None)
    state = {as_first_published(name): value for name, value in model.state_dict().items()}
    torch.save(state, tmp_path / "coco.pth", _use_new_zipfile_serialization=False)
    ours, log = start(tmp_path / "data", tmp_path / "coco.pth", tmp_path / "run")
    assert "Class outputs kept: dog" in log
    theirs = model.head.classification_head
    dog = ours["class_head.output.weight"].unflatten(0, (9, 2))[:, 1]
    assert dog.equal(theirs.cls_logits.weight.unflatten(0, (9, 91))[:, 18])
    assert ours["class_head.tower.3.conv.weight"].equal(theirs.conv[3][0].weight)


def test_a_detector_that_cannot_be_loaded_is_named(shapes, tmp_path):
    model = detection.retinanet_resnet50_fpn_v2(weights_backbone=None, num_classes=2)
    torch.save(model.state_dict(), tmp_path / "a.pth")
    command = ["train", shapes, "--out", tmp_path / "run", "--weights", tmp_path / "a.pth"]
    assert "like torchvision's RetinaNet, but" in refusal(*command)
