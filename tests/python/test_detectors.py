"""From their state dicts, torchvision's and effdet's detectors give the same answers here."""

import effdet
import pytest
import torch
from effdet.object_detection import BoxList
from references import assert_near, assert_same_gradients, probe, randomise_weights
from torchvision.models import detection

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CLASSES = 5
COUNTS = [3, 0, 5, 1]


class Torchvision:
    seed = 0
    size = (160, 224)
    first_label = 0
    options = ()

    def outputs(self, pixels):
        maps = self.model.backbone(self.model.transform(list(pixels))[0].tensors)
        answers = self.model.head(list(maps.values()))
        return answers["cls_logits"], answers["bbox_regression"]

    def losses(self, pixels, boxes, labels):
        targets = [
            {"boxes": boxes[i, :count], "labels": labels[i, :count] + self.first_label}
            for i, count in enumerate(COUNTS)
        ]
        losses = self.model(list(pixels), targets)
        return losses["classification"], losses["bbox_regression"]

    def detections(self, pixels):
        found = self.model(list(pixels))
        return [(one["boxes"], one["scores"], one["labels"] - self.first_label) for one in found]


class RetinaNet(Torchvision):
    def __init__(self):
        self.model = detection.retinanet_resnet50_fpn(
            weights_backbone=None,
            num_classes=CLASSES,
            min_size=160,
            max_size=224,
            score_thresh=0.001,
            detections_per_img=100,
        )
        for layer in self.model.head.modules():
            if isinstance(layer, torch.nn.Conv2d):
                torch.nn.init.normal_(layer.weight, std=0.02)


class SsdLite(Torchvision):
    # No two objects share a best anchor. It would go to the last there, and to the first here.
    seed = 1
    size = (320, 320)
    first_label = 1
    options = ("model.loss.least_negatives=0", "model.anchors.ratios=1,2,0.5,3,0.3333333333333333")

    def __init__(self):
        self.model = detection.ssdlite320_mobilenet_v3_large(
            weights_backbone=None, num_classes=CLASSES + 1, detections_per_img=100
        )


class EfficientDet:
    seed = 0
    size = (160, 224)
    name = "efficientdet_d0"
    options = ()

    def __init__(self):
        config = effdet.get_efficientdet_config(self.name)
        config.update(num_classes=CLASSES, image_size=self.size, backbone_args={})
        self.model = effdet.EfficientDet(config, pretrained_backbone=False)
        for name, parameter in self.model.named_parameters():
            if name.endswith("edge_weights"):
                torch.nn.init.uniform_(parameter, 0.2, 2)

    def scaled(self, pixels):
        mean, deviation = (
            torch.tensor(part, dtype=pixels.dtype).view(3, 1, 1) for part in IMAGENET
        )
        return (pixels - mean) / deviation

    def outputs(self, pixels):
        logits, codes = (
            torch.cat([level.permute(0, 2, 3, 1).reshape(len(pixels), -1, n) for level in part], 1)
            for part, n in zip(self.model(self.scaled(pixels)), (CLASSES, 4), strict=True)
        )
        return logits, codes[..., [1, 0, 3, 2]]

    def losses(self, pixels, boxes, labels):
        is_real = torch.arange(labels.shape[1]) < torch.tensor(COUNTS)[:, None]
        target = {"bbox": boxes[..., [1, 0, 3, 2]], "cls": torch.where(is_real, labels + 1, -1)}
        bench = effdet.DetBenchTrain(self.model).double()
        with pytest.MonkeyPatch.context() as patch:  # Its boxes and its loss insist on fp32.
            patch.setattr(
                BoxList, "__init__", lambda own, boxes: setattr(own, "data", {"boxes": boxes})
            )
            patch.setattr(torch.Tensor, "float", torch.Tensor.double)
            losses = bench(self.scaled(pixels), target)
        return losses["class_loss"], losses["loss"] - losses["class_loss"]

    def detections(self, pixels):
        sizes = torch.tensor([self.size[::-1]] * len(pixels))
        frame = {"img_scale": torch.ones(len(pixels)), "img_size": sizes}
        found = effdet.DetBenchPredict(self.model).float()(self.scaled(pixels).float(), frame)
        return [(one[:, :4], one[:, 4], one[:, 5].long() - 1) for one in found]


class PortedEfficientDet(EfficientDet):
    name = "tf_efficientdet_d0"

    def __init__(self):
        super().__init__()
        for name, parameter in self.model.named_parameters():
            if name.endswith("bias") and "predict" not in name:
                torch.nn.init.uniform_(parameter, -0.3, 0.3)


def run_ours(kind, precision, mode, folder):
    """Returns our results, the reference in fp64, and its inputs."""
    torch.manual_seed(kind.seed)
    theirs = kind()
    height, width = theirs.size
    images = torch.randint(256, (len(COUNTS), height // 8, width // 8, 3), dtype=torch.uint8)
    images = images.repeat_interleave(8, 1).repeat_interleave(8, 2)
    pixels = images.permute(0, 3, 1, 2).double() / 255
    corners = torch.randint(300, (len(COUNTS), max(COUNTS), 2)) / 4 + 0.125
    boxes = torch.cat([corners, corners + torch.randint(160, 320, corners.shape) / 4 + 1 / 16], 2)
    boxes *= height // 160  # Among anchors that all enclose a small box, rounding picks the best.
    boxes *= (torch.arange(max(COUNTS)) < torch.tensor(COUNTS)[:, None])[..., None]
    labels = torch.randint(CLASSES, boxes.shape[:2])

    randomise_weights(theirs.model, lambda: theirs.outputs(pixels.float()))
    torch.save(theirs.model.state_dict(), folder / "weights.pth")
    given = {"images": images, "boxes": boxes, "labels": labels, "counts": torch.tensor(COUNTS)}
    options = [f"model.weights={folder / 'weights.pth'}", *theirs.options]
    ours = probe(folder, precision, mode, given, *options)
    theirs.model.double().train(mode == "train")
    return ours, theirs, (pixels, boxes.double(), labels)


def assert_same_outputs(ours, theirs, pixels):
    logits, codes = theirs.outputs(pixels)
    assert_near(torch.cat([ours[key] for key in sorted(ours) if "logits." in key], 1), logits)
    assert_near(ours["codes"], codes)


KINDS = [RetinaNet, SsdLite, EfficientDet, PortedEfficientDet]


@pytest.mark.parametrize("kind", KINDS)
def test_outputs_and_losses_match_in_training(kind, tmp_path):
    ours, theirs, inputs = run_ours(kind, "fp32", "train", tmp_path)
    with torch.no_grad():
        assert_same_outputs(ours, theirs, inputs[0])
        of_classes, of_boxes = theirs.losses(*inputs)
    assert_near(ours["loss.class"], of_classes)
    assert_near(ours["loss.box"], of_boxes)


@pytest.mark.parametrize("kind", KINDS)
def test_outputs_and_detections_match_in_inference(kind, tmp_path):
    ours, theirs, (pixels, _, _) = run_ours(kind, "fp32", "eval", tmp_path)
    with torch.no_grad():
        assert_same_outputs(ours, theirs, pixels)
        detections = theirs.detections(pixels)
    for image, (boxes, scores, labels) in enumerate(detections):
        assert len(scores) == 100
        assert_near(ours["kept.scores"][image], scores)
        # Scores that are nearly equal may change places.
        distances = torch.cdist(boxes.double(), ours["kept.boxes"][image].double(), p=torch.inf)
        distances[labels[:, None] != ours["kept.labels"][image]] = torch.inf
        assert distances.amin(1).max() < 1e-4 * max(theirs.size)


@pytest.mark.parametrize("kind", [RetinaNet, EfficientDet])
def test_gradients_match_in_fp64(kind, tmp_path):
    ours, theirs, inputs = run_ours(kind, "fp64", "train", tmp_path)
    sum(theirs.losses(*inputs)).backward()
    pairs = {name: (one.detach(), one.grad) for name, one in theirs.model.named_parameters()}
    assert_same_gradients(ours, pairs)
