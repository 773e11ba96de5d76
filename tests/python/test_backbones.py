"""With the same weights, the backbones give timm's outputs, losses and gradients."""

import subprocess

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from support import PROGRAMS

BACKBONES = [
    ("mobilenetv2", "mobilenetv2_100"),
    ("resnet18", "resnet18"),
    ("resnet50", "resnet50"),
    *(pytest.param(f"resnet{n}", f"resnet{n}", marks=pytest.mark.slow) for n in (34, 101, 152)),
]


def our_name(name):
    owner, _, rest = name.partition(".")
    return f"head.{rest}" if owner in ("fc", "classifier") else f"backbone.{name}"


def make_timm_model(name):
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=7)
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            # timm starts residual branches at zero, which would hide them from the test.
            scales = (0.1, 0.3) if norm.weight.count_nonzero() == 0 else (0.5, 1.5)
            torch.nn.init.uniform_(norm.weight, *scales)
            torch.nn.init.uniform_(norm.bias, -0.2, 0.5)
    # Running statistics that suit the weights, as a trained network's do.
    torch.optim.swa_utils.update_bn([torch.randn(4, 3, 96, 96) * 1.3], model)
    return model


def run_both(ours, theirs, precision, mode, folder):
    # timm runs in fp64 either way: in fp32 its own rounding error comes to nearly 1e-4.
    dtype = torch.float64
    model = make_timm_model(theirs).to(dtype).train(mode == "train")
    images = torch.randint(256, (4, 96, 128, 3), dtype=torch.uint8)
    labels = torch.randint(7, (4,))
    given = {our_name(name): tensor for name, tensor in model.state_dict().items()}
    save_file({**given, "images": images, "labels": labels}, folder / "in")
    probe = [PROGRAMS / "network_probe", f"classifier_{ours}", precision, mode]
    subprocess.run([*probe, folder / "in", folder / "out"], check=True)

    mean, std = (torch.tensor(model.pretrained_cfg[key], dtype=dtype) for key in ("mean", "std"))
    logits = model(((images.to(dtype) / 255 - mean) / std).permute(0, 3, 1, 2))
    loss = torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1)
    loss.backward()
    return load_file(folder / "out"), model, logits, loss


@pytest.mark.parametrize("mode", ["train", "eval"])
@pytest.mark.parametrize(("ours", "theirs"), BACKBONES)
def test_outputs_losses_and_statistics_match_in_fp32(ours, theirs, mode, tmp_path):
    result, model, logits, loss = run_both(ours, theirs, "fp32", mode, tmp_path)
    torch.testing.assert_close(result["logits"].double(), logits, rtol=0, atol=1e-4)
    torch.testing.assert_close(result["loss"].double(), loss, rtol=0, atol=1e-4)
    for name, statistic in model.named_buffers():
        if "running" in name:
            torch.testing.assert_close(
                result[our_name(name)].double(), statistic, rtol=1e-4, atol=1e-4
            )


@pytest.mark.parametrize(("ours", "theirs"), BACKBONES)
def test_gradients_match_in_fp64(ours, theirs, tmp_path):
    result, model, _, _ = run_both(ours, theirs, "fp64", "train", tmp_path)
    for name, parameter in model.named_parameters():
        error = (result[our_name(name)] - parameter.grad).norm()
        # A bias that the next normalisation cancels has a gradient of rounding alone.
        assert error <= 1e-6 * parameter.grad.norm() + 1e-12, name
