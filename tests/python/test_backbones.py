"""With the same weights, the backbones give timm's outputs, losses and gradients."""

import copy

import pytest
import timm
import torch
from references import probe, randomise_norms

QUICK = {
    "mobilenetv1": "mobilenetv1_100",
    "mobilenetv2": "mobilenetv2_100",
    "mobilenetv2 model.backbone.width=0.5": "mobilenetv2_050",
    "mobilenetv3": "mobilenetv3_large_100",
    "mobilenetv3_small model.backbone.width=0.5": "mobilenetv3_small_050",
    "efficientnet_b0": "efficientnet_b0",
    "efficientnet_b2 model.padding=same model.backbone.norm_epsilon=0.001": "tf_efficientnet_b2",
    "efficientnetv2_b0": "tf_efficientnetv2_b0",
    "darknet53": "darknet53",
    "inception_resnet_v2": "inception_resnet_v2",
    **{name: name for name in ("resnet18", "resnet50", "resnet18d", "resnetv2_50", "hgnetv2_b0")},
}
# The same blocks in other numbers.
SLOW = {
    "mobilenetv2 model.backbone.width=1.4": "mobilenetv2_140",
    "mobilenetv3_small": "mobilenetv3_small_100",
    "hgnetv2_b2": "hgnetv2_b2",
    "efficientnet_b1": "efficientnet_b1.ft_in1k",
    **{f"efficientnet_b{n}": f"efficientnet_b{n}" for n in (2, 3, 4)},
    **{f"efficientnet_b{n}": f"tf_efficientnet_b{n}" for n in (5, 6, 7)},
    **{f"efficientnetv2_{size}": f"tf_efficientnetv2_{size}" for size in "sml"},
    **{f"resnet{n}": f"resnet{n}" for n in (34, 101, 152, "34d", "50d", "101d", "152d", "v2_101")},
}
BACKBONES = [
    *QUICK.items(),
    *(pytest.param(*pair, marks=pytest.mark.slow) for pair in SLOW.items()),
]


def our_name(name):
    owner, _, rest = name.removeprefix("head.").partition(".")
    return f"head.{rest}" if owner in ("fc", "classif", "classifier") else f"backbone.{name}"


def make_timm_model(name):
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=7)
    if name == "inception_resnet_v2":  # Detectors pad every layer.
        for layer in model.modules():
            if isinstance(layer, torch.nn.Conv2d):
                layer.padding = tuple(side // 2 for side in layer.kernel_size)
            elif isinstance(layer, torch.nn.MaxPool2d):
                layer.padding = 1
    if name.startswith("hgnet"):  # Our classifiers have no layer between the last map and the pool.
        model.head.last_conv = torch.nn.Identity()
        model.head.fc = torch.nn.Linear(model.num_features, 7)
    randomise_norms(model)
    return model


def run_both(ours, theirs, precision, mode, folder):
    # timm runs in fp64 either way: in fp32 its own rounding error comes to nearly 1e-4.
    dtype = torch.float64
    model = make_timm_model(theirs).to(dtype).train(mode == "train")
    images = torch.randint(256, (4, 96, 128, 3), dtype=torch.uint8)
    labels = torch.randint(7, (4,))
    mean, std = (torch.tensor(model.pretrained_cfg[key], dtype=dtype) for key in ("mean", "std"))
    pixels = ((images.to(dtype) / 255 - mean) / std).permute(0, 3, 1, 2)
    # Running statistics that suit the weights, as a trained network's do.
    torch.optim.swa_utils.update_bn([pixels, pixels.flip(2)], model)
    given = {our_name(name): tensor for name, tensor in model.state_dict().items()}
    given |= {"images": images, "labels": labels, "head.weight": given["head.weight"].flatten(1)}
    result = probe(folder, precision, mode, given, *f"model.name=classifier_{ours}".split())

    logits = model(pixels)
    loss = torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1)
    loss.backward()
    return result, model, logits, loss, pixels


@pytest.mark.parametrize("mode", ["train", "eval"])
@pytest.mark.parametrize(("ours", "theirs"), BACKBONES)
def test_outputs_losses_and_statistics_match_in_fp32(ours, theirs, mode, tmp_path):
    result, model, logits, loss, pixels = run_both(ours, theirs, "fp32", mode, tmp_path)
    tolerance = 1e-4
    if ours in ("efficientnet_b7", "efficientnetv2_l"):  # Too deep for timm's own fp32 to meet it.
        rounded = copy.deepcopy(model).to(torch.float32, memory_format=torch.channels_last)
        tolerance += (rounded(pixels.float()) - logits).abs().max().item()
    torch.testing.assert_close(result["logits"].double(), logits, rtol=0, atol=tolerance)
    torch.testing.assert_close(result["loss.class"].double(), loss, rtol=0, atol=1e-4)
    for name, statistic in model.named_buffers():
        if "running" in name:
            torch.testing.assert_close(
                result[our_name(name)].double(), statistic, rtol=1e-4, atol=1e-4
            )


@pytest.mark.parametrize(("ours", "theirs"), BACKBONES)
def test_gradients_match_in_fp64(ours, theirs, tmp_path):
    result, model, *_ = run_both(ours, theirs, "fp64", "train", tmp_path)
    for name, parameter in model.named_parameters():
        error = (result[our_name(name)].flatten() - parameter.grad.flatten()).norm()
        # A bias that the next normalisation cancels has a gradient of rounding alone.
        assert error <= 1e-6 * parameter.grad.norm() + 1e-12, name
