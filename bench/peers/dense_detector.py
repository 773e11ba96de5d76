"""`dense_mobilenetv2` in PyTorch, with fixed shapes throughout so that it compiles whole."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 64
STRIDES = (8, 16, 32)


def normalised(inputs: int, size: int = 1, stride: int = 1) -> list[nn.Module]:
    groups = 1 if size == 1 else inputs
    convolution = nn.Conv2d(inputs, WIDTH, size, stride, size // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(WIDTH)]


def separable(stride: int = 1) -> nn.Module:
    """Without its last activation, which may follow a residual."""
    return nn.Sequential(*normalised(WIDTH, 5, stride), *normalised(WIDTH))


def head(outputs: int, bias: float) -> nn.Module:
    last = nn.Conv2d(WIDTH, outputs, 1)
    nn.init.constant_(last.bias, bias)
    return nn.Sequential(separable(), nn.ReLU(), last)


def area(low: Tensor, high: Tensor) -> Tensor:
    sides = (high - low).relu()
    return sides[..., 0] * sides[..., 1]


def overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and generalised IoU."""
    shared = area(torch.maximum(a[..., :2], b[..., :2]), torch.minimum(a[..., 2:], b[..., 2:]))
    around = area(torch.minimum(a[..., :2], b[..., :2]), torch.maximum(a[..., 2:], b[..., 2:]))
    united = (area(a[..., :2], a[..., 2:]) + area(b[..., :2], b[..., 2:]) - shared).clamp_min(1e-9)
    return shared / united, shared / united + united / around.clamp_min(1e-9) - 1


def assign(
    boxes: Tensor, scores: Tensor, points: Tensor, truth: Tensor, labels: Tensor
) -> tuple[Tensor, Tensor]:
    """Each point's object, and its target score."""
    objects = truth[:, :, None]
    inside = ((points > objects[..., :2]) & (points < objects[..., 2:])).all(-1)
    overlap = overlaps(objects, boxes[:, None])[0]
    fit = scores.mT.take_along_dim(labels[..., None], 1).sqrt() * overlap.square() * inside
    claimed = (fit >= fit.topk(10).values[..., -1:]) & (fit > 0)
    winner = (overlap * claimed).argmax(1, keepdim=True)
    won = claimed & (torch.arange(truth.shape[1], device=truth.device)[:, None] == winner)
    best_fit, best_overlap = ((values * won).amax(2, keepdim=True) for values in (fit, overlap))
    return winner.mT, torch.where(won, fit / best_fit * best_overlap, 0).sum(1)


class Dense(nn.Module):  # type: ignore[misc]
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            "mobilenetv2_100", features_only=True, out_indices=(2, 3, 4)
        )
        channels = self.backbone.feature_info.channels()
        self.laterals = nn.ModuleList(nn.Sequential(*normalised(count)) for count in channels)
        self.mixers = nn.ModuleList(separable() for _ in STRIDES)
        self.from_finer = nn.ModuleList(separable(2) for _ in STRIDES[1:])
        self.class_heads = nn.ModuleList(head(classes, -6) for _ in STRIDES)
        self.box_heads = nn.ModuleList(head(4, 0) for _ in STRIDES)

    def pyramid(self, images: Tensor) -> list[Tensor]:
        maps: list[Tensor] = list(self.backbone(images))
        for i in reversed(range(len(maps))):
            merged = self.laterals[i](maps[i])
            if i + 1 < len(maps):
                merged = merged + functional.interpolate(maps[i + 1], merged.shape[2:])
            merged = merged.relu()
            maps[i] = (self.mixers[i](merged) + merged).relu()
        for i, layers in enumerate(self.from_finer):
            maps[i + 1] = (layers(maps[i]) + maps[i + 1]).relu()
        return maps

    def forward(self, images: Tensor, truth: Tensor, labels: Tensor) -> Tensor:
        parts = []
        for i, cells in enumerate(self.pyramid(images)):
            rows, columns = (torch.arange(side, device=cells.device) for side in cells.shape[2:])
            grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1)
            centres = (grid + 0.5) * STRIDES[i]
            codes = self.box_heads[i](cells).flatten(2).mT.float()
            reach = functional.softplus(codes) * (4 * STRIDES[i])
            corners = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)
            parts.append((self.class_heads[i](cells).flatten(2).mT.float(), corners, centres))
        logits, boxes, points = (torch.cat(levels, -2) for levels in zip(*parts, strict=True))
        row, quality = assign(boxes.detach(), logits.detach().sigmoid(), points, truth, labels)
        own = labels[..., None].take_along_dim(row, 1)
        wanted = (own == torch.arange(logits.shape[2], device=own.device)) * quality[..., None]
        entropy = functional.softplus(logits) - logits * wanted
        of_classes = ((logits.sigmoid() - wanted).square() * entropy).sum()
        of_boxes = ((1 - overlaps(boxes, truth.take_along_dim(row, 1))[1]) * quality).sum()
        return (of_classes + 2 * of_boxes) / quality.sum().clamp_min(1)
