"""For the tests that set our networks beside PyTorch's."""

import subprocess

import torch
from safetensors.torch import load_file, save_file
from support import PROGRAMS


def probe(folder, precision, mode, tensors, *options):
    save_file(tensors, folder / "in")
    command = [PROGRAMS / "network_probe", precision, mode, folder / "in", folder / "out"]
    result = subprocess.run([*command, *options], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return load_file(folder / "out")


def randomise_norms(model):
    for name, norm in model.named_modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            # A branch that starts at zero would hide from the test, and many at one would magnify
            # rounding.
            ends_branch = norm.weight.count_nonzero() == 0 or name.endswith("bn3")
            size = 0.2 if ends_branch else 1
            torch.nn.init.uniform_(norm.weight, 0.5 * size, 1.5 * size)
            torch.nn.init.uniform_(norm.bias, -0.2 * size, 0.5 * size)
