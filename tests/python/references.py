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


@torch.no_grad()
def randomise_weights(model, run):
    """`run` passes a batch through the model, which gives it statistics that suit its weights."""
    randomise_norms(model)
    for parameter in model.parameters():
        parameter += torch.randn_like(parameter) * 1e-3  # So that no two are alike.
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = 1
    run()


def assert_near(ours, theirs, tolerance=1e-4):
    torch.testing.assert_close(ours.double(), theirs.double(), rtol=tolerance, atol=tolerance)


def assert_same_gradients(ours, values_and_gradients):
    """The names and layouts differ, so tensors are paired by their values."""

    def in_order_of_values(values, gradient):
        values, order = values.flatten().float().sort(stable=True)
        # Equal values may come in either order, so they share their gradients' sum.
        _, groups = values.unique_consecutive(return_inverse=True)
        return values.numpy().tobytes(), groups.bincount(gradient.flatten()[order])

    names = [key.removeprefix("value.") for key in ours if key.startswith("value.")]
    by_values = dict(in_order_of_values(ours[f"value.{name}"], ours[name]) for name in names)
    for name, pair in values_and_gradients.items():
        key, expected = in_order_of_values(*pair)
        error = (by_values[key] - expected).norm()
        assert error <= 1e-6 * expected.norm() + 1e-12, name
