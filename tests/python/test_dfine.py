"""From its files, transformers' D-FINE gives the same answers here. The weights are random."""

import json

import pytest
import torch
import transformers
from dfine_configs import SIZES, dfine_config
from PIL import Image
from references import assert_near, assert_same_gradients, probe, randomise_norms
from support import boxwright, predict, refusal
from transformers.loss import loss_d_fine

CLASSES = 5
SPREADS_AND_STARTS = ("predicted_corners", "initial_reference_points")
HEIGHT, WIDTH = 320, 384
EACH_SIZE = ["nano", *(pytest.param(size, marks=pytest.mark.slow) for size in ("small", "medium"))]


def make_model(size, classes=CLASSES, **more):
    torch.manual_seed(0)
    model = transformers.DFineForObjectDetection(dfine_config(size, classes, **more))
    # The decoder's copies of the heads are the ones that run.
    model.class_embed, model.bbox_embed = None, None
    randomise_norms(model)
    with torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.weight.normal_(std=0.5 / layer.in_features**0.5)
        for parameter in model.parameters():
            parameter += torch.randn_like(parameter) * 1e-2 * parameter.requires_grad
    return model


def blocky_images(count, height=HEIGHT, width=WIDTH):
    images = torch.randint(256, (count, height // 8, width // 8, 3), dtype=torch.uint8)
    return images.repeat_interleave(8, 1).repeat_interleave(8, 2)


def settle_statistics(model, images):
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([images.permute(0, 3, 1, 2) / 255], model)


def run_both(size, precision, mode, counts, folder, *options):
    """The noise of denoising is off, since each side would draw its own."""
    denoises = len(set(counts)) == 1
    model = make_model(size, label_noise_ratio=0.0, box_noise_scale=1e-30)
    images = blocky_images(len(counts))
    settle_statistics(model, images)
    model.save_pretrained(folder)
    corners = torch.randint(600, (len(counts), max(counts), 2)) / 4
    boxes = torch.cat([corners, corners + torch.randint(80, 600, corners.shape) / 4], 2)
    labels = torch.randint(CLASSES, boxes.shape[:2])
    given = {"images": images, "boxes": boxes, "labels": labels, "counts": torch.tensor(counts)}
    # Given images with unlike counts, transformers pads its groups, and we fit more of them.
    quiet = ["model.denoising.label_noise=0", "model.denoising.box_noise=0"]
    model.config.num_denoising = 100 if denoises else 0
    options = [*options, *(quiet if denoises else ["model.denoising.pairs=0"])]
    ours = probe(
        folder, precision, mode, given, f"model.weights={folder}/model.safetensors", *options
    )

    shares = boxes.double() / torch.tensor([WIDTH, HEIGHT] * 2)
    frames = torch.cat(
        [(shares[..., :2] + shares[..., 2:]) / 2, shares[..., 2:] - shares[..., :2]], 2
    )
    targets = [
        {"boxes": frames[i, :count], "class_labels": labels[i, :count]}
        for i, count in enumerate(counts)
    ]
    model.double().train(mode == "train")
    for name, buffer in model.named_buffers():
        if name.endswith("num_points_scale"):  # A sixth, rounded to fp32.
            buffer.copy_(1 / (1 / buffer).round())
    with pytest.MonkeyPatch.context() as patch:  # Parts of it insist on fp32.
        patch.setattr(torch.Tensor, "float", torch.Tensor.double)
        patch.setattr(torch, "float", torch.double)
        torch.set_default_dtype(torch.float64)
        try:
            pixels = images.permute(0, 3, 1, 2).double() / 255
            theirs = model(pixels, labels=targets if mode == "train" else None)
        finally:
            torch.set_default_dtype(torch.float32)
    return ours, theirs, model


def assert_same_queries(ours, theirs, number, size):
    """Queries whose first scores are nearly equal may change places."""
    own = torch.cat([ours[f"frames.{number}"], ours[f"logits.{number}"]], 2)[:, :300].double()
    other = torch.cat([theirs.pred_boxes, theirs.logits], 2)[:, -300:]
    assert torch.cdist(other, own).amin(2).norm() < 1e-4 * other.norm()
    # In fp32, single values of transformers' own medium model are 1.7e-3 off.
    worst = 2e-3 if size == "medium" else 1e-4
    assert torch.cdist(other, own, p=torch.inf).amin(2).max() < worst


def our_loss(ours):
    return sum(value for name, value in ours.items() if name.startswith("loss."))


@pytest.mark.parametrize("size", EACH_SIZE)
def test_outputs_match_in_inference(size, tmp_path):
    ours, theirs, _ = run_both(size, "fp32", "eval", [2, 1], tmp_path)
    assert_same_queries(ours, theirs, 1, size)
    assert_near(ours["kept.scores"], theirs.logits.flatten(1).topk(100).values.sigmoid())


@pytest.mark.parametrize("counts", [[4, 4], [3, 0, 6]])
@pytest.mark.parametrize("size", EACH_SIZE)
def test_outputs_and_losses_match_in_training(size, counts, tmp_path):
    ours, theirs, _ = run_both(
        size, "fp32", "train", counts, tmp_path, "model.convention=transformers"
    )
    assert_same_queries(ours, theirs, SIZES[size][3] + 1, size)
    assert_near(our_loss(ours), theirs.loss)


def assert_gradients_match(ours, theirs, model):
    assert_near(our_loss(ours), theirs.loss, 1e-6)
    theirs.loss.backward()
    pairs = {}
    for name, one in model.named_parameters():
        rows = slice(CLASSES) if "denoising" in name else slice(None)
        if one.grad is not None:
            pairs[name] = (one.detach()[rows], one.grad[rows])
    assert len(pairs) > 300
    assert_same_gradients(ours, pairs)


@pytest.mark.parametrize("size", EACH_SIZE)
def test_gradients_match_in_fp64(size, tmp_path):
    options = ["model.convention=transformers"]
    assert_gradients_match(*run_both(size, "fp64", "train", [4, 4], tmp_path, *options))


def test_the_papers_loss_is_theirs_with_each_layers_own_distributions(tmp_path, monkeypatch):
    def each_with_its_own(model, logits, labels, device, boxes, config, classes, frames, **more):
        extras = more["denoising_meta_values"]
        lists = []
        for rows in (slice(-300, None), slice(-300)):
            spreads, starts = (more[key][:, :, rows] for key in SPREADS_AND_STARTS)
            own, their_frames = classes[:, :, rows], frames[:, :, rows].clamp(0, 1)
            parts = (own[:, 1:], their_frames[:, 1:], spreads, starts)
            layers = [part.transpose(0, 1) for part in parts]
            lists.append(
                loss_d_fine._set_aux_loss2(*layers, spreads[:, -1], own[:, -1])
                + loss_d_fine._set_aux_loss([own[:, 0]], [their_frames[:, 0]])
            )
        outputs = {
            "logits": more["enc_topk_logits"],
            "pred_boxes": more["enc_topk_bboxes"],
            "auxiliary_outputs": lists[0],
            "dn_auxiliary_outputs": lists[1],
            "denoising_meta_values": extras,
        }
        return sum(loss_d_fine.DFineLoss(config)(outputs, labels).values()), None, None

    monkeypatch.setattr(transformers.DFineForObjectDetection, "loss_function", each_with_its_own)
    assert_gradients_match(*run_both("nano", "fp64", "train", [5, 5], tmp_path))


@pytest.fixture
def published(own_cache, monkeypatch):
    """A model with COCO's 80 classes, where a download of the published one would leave it."""
    monkeypatch.setenv("HF_HUB_CACHE", str(own_cache))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    folder = own_cache / "models--ustc-community--dfine-nano-coco"
    model = make_model("nano", classes=80)
    settle_statistics(model, blocky_images(2))
    model.save_pretrained(folder / "snapshots" / ("0" * 40))
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text("0" * 40)
    return model.eval()


def test_a_published_model_predicts_exports_and_fine_tunes_by_name(published, shapes, tmp_path):
    image = blocky_images(1, 640, 640)
    Image.fromarray(image[0].numpy()).save(tmp_path / "photo.png")
    with torch.no_grad():
        theirs = published(image.permute(0, 3, 1, 2) / 255)
    score, entry = theirs.logits.flatten().sigmoid().max(0)
    x, y, width, height = (theirs.pred_boxes[0, entry // 80] * 640).tolist()
    box = [
        min(max(edge, 0), 640)
        for edge in (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    ]

    boxwright("export", "dfine_n", "--out", tmp_path / "model.onnx")
    for model in ("dfine_n", tmp_path / "model.onnx"):
        flags = ["--threshold", 0, "--precision", "fp32"]
        best = predict(model, tmp_path / "photo.png", *flags)[0]["detections"][0]
        assert best["score"] == pytest.approx(score.item(), abs=1e-4)
        assert best["box"] == pytest.approx(box, abs=0.1)
        assert not best["class"].startswith("class ")

    flags = ["--model", "dfine_n", "--size", 96, "--steps", 2, "--rename", "circle=frisbee"]
    notes = boxwright("train", shapes, "--out", tmp_path / "run", *flags).stderr
    assert "Class outputs kept: frisbee" in notes and "Not loaded" not in notes
    assert json.loads((tmp_path / "run/summary.json").read_text())["steps"] == 2
    assert "Train it first" in refusal("predict", "dense_mobilenetv2", tmp_path / "photo.png")
