"""Faster and Mask R-CNN beside torchvision's, and Cascade's stages worked out again here."""

import pytest
import torch
import torch.nn.functional as F
from references import assert_near, assert_same_gradients, probe, randomise_weights
from torchvision import ops
from torchvision.models import detection
from torchvision.models.detection._utils import BoxCoder

CLASSES = 5
COUNTS = [3, 0, 5]
HEIGHT, WIDTH = 160, 256
IGNORED = -2
OPTIONS = [
    *("model.regions.samples=48", "model.proposals.count=60", "model.max_detections=20"),
    "model.proposals.training_count=200",
]
KINDS = ["fasterrcnn", "maskrcnn"]


def make_batch():
    images = torch.randint(256, (len(COUNTS), HEIGHT // 8, WIDTH // 8, 3), dtype=torch.uint8)
    corners = torch.randint(200, (len(COUNTS), max(COUNTS), 2)) / 4 + 0.125
    boxes = torch.cat([corners, corners + torch.randint(80, 430, corners.shape) / 4 + 1 / 16], 2)
    boxes[0, 0] = torch.tensor([1.5, 2.25, 250, 158.5])  # For a coarser map.
    blotches = torch.rand(len(COUNTS), max(COUNTS), HEIGHT // 16, WIDTH // 16) < 0.5
    return {
        "images": images.repeat_interleave(8, 1).repeat_interleave(8, 2),
        "boxes": boxes,
        "labels": torch.randint(CLASSES, boxes.shape[:2]),
        "counts": torch.tensor(COUNTS),
        "masks": blotches.repeat_interleave(16, 2).repeat_interleave(16, 3).to(torch.uint8),
    }


def run_ours(kind, precision, mode, folder, *options):
    """Returns our results, the reference in fp64, and its images and targets."""
    torch.manual_seed(0)
    model = getattr(detection, f"{kind}_resnet50_fpn")(
        weights_backbone=None,
        num_classes=CLASSES + 1,
        min_size=HEIGHT,
        max_size=WIDTH,
        rpn_post_nms_top_n_train=200,
        rpn_post_nms_top_n_test=60,
        box_detections_per_img=20,
    )
    given = make_batch()
    pixels = given["images"].permute(0, 3, 1, 2).double() / 255
    randomise_weights(model, lambda: model.backbone(model.transform(pixels.float())[0].tensors))
    torch.save(model.state_dict(), folder / "weights.pth")
    weights = f"model.weights={folder / 'weights.pth'}"
    ours = probe(folder, precision, mode, given, weights, *OPTIONS, *options)
    targets = [
        {
            "boxes": given["boxes"][i, :count].double(),
            "labels": given["labels"][i, :count] + 1,
            "masks": given["masks"][i, :count],
        }
        for i, count in enumerate(COUNTS)
    ]
    return ours, model.double().train(mode == "train"), list(pixels), targets


def assert_same_boxes(ours, theirs, share=1.0):
    """As sets, since scores that are nearly equal may change places."""
    distances = torch.cdist(theirs.double(), ours.double(), p=torch.inf)
    assert (distances.amin(1) < 1e-4 * WIDTH).double().mean() >= share


def losses_on_our_samples(ours, model, pixels, targets):
    def sample_anchors(all_labels):
        positives, negatives = [], []
        for labels, rows, matches in zip(
            all_labels, ours["anchors.rows"], ours["anchors.matches"], strict=True
        ):
            is_drawn = torch.zeros_like(labels).index_fill(0, rows[matches != IGNORED], 1) > 0
            positives.append(is_drawn & (labels == 1))
            negatives.append(is_drawn & (labels == 0))
            assert positives[-1].sum() == min((labels == 1).sum(), 128)
            assert positives[-1].sum() + negatives[-1].sum() == 256
        return positives, negatives

    def take_our_regions(proposals, _objects):
        for own, theirs in zip(ours["proposals"], proposals, strict=True):
            assert_same_boxes(own, theirs, share=0.98)
        pairs = zip(ours["regions.0"].double(), ours["is_real"], strict=True)
        return [regions[is_real] for regions, is_real in pairs]

    def take_all(all_labels):
        for labels, count in zip(all_labels, COUNTS, strict=True):
            assert len(labels) == 48
            assert count <= (labels > 0).sum() <= 12
        return [torch.arange(len(labels)) for labels in all_labels]

    model.rpn.fg_bg_sampler = sample_anchors
    model.roi_heads.add_gt_proposals = take_our_regions
    model.roi_heads.subsample = take_all
    return model(pixels, targets)


@pytest.mark.parametrize("kind", KINDS)
def test_outputs_and_losses_match_in_training(kind, tmp_path):
    ours, model, *inputs = run_ours(kind, "fp32", "train", tmp_path)
    answers = []
    model.roi_heads.box_predictor.register_forward_hook(lambda *call: answers.extend(call[2]))
    with torch.no_grad():
        losses = losses_on_our_samples(ours, model, *inputs)
    assert_near(ours["logits.0"].flatten(0, 1), answers[0])
    assert_near(ours["codes.0"].flatten(0, 1).flatten(1), answers[1][:, 4:])
    names = {"objectness": "proposal_class", "rpn_box_reg": "proposal_box", "box_reg": "box"}
    names |= {"classifier": "class", "mask": "mask"}
    assert len(losses) == sum(key.startswith("loss.") for key in ours)
    for name, loss in losses.items():
        assert loss > 0
        assert_near(ours["loss." + names[name.removeprefix("loss_")]], loss)


@pytest.mark.parametrize("kind", KINDS)
def test_detections_and_masks_match(kind, tmp_path):
    ours, model, pixels, _ = run_ours(kind, "fp32", "eval", tmp_path)
    model.transform.postprocess = lambda found, *_: found  # Leaves each mask on its box's grid.
    with torch.no_grad():
        found = model(pixels)
    for image, theirs in enumerate(found):
        assert len(theirs["scores"]) == 20
        assert_near(ours["kept.scores"][image], theirs["scores"])
        distances = torch.cdist(theirs["boxes"], ours["kept.boxes"][image].double(), p=torch.inf)
        distances[theirs["labels"][:, None] != ours["kept.labels"][image] + 1] = torch.inf
        assert distances.amin(1).max() < 1e-4 * WIDTH
        if kind == "maskrcnn":
            assert theirs["masks"].std() > 0.01
            assert_near(ours["kept.masks"][image][distances.argmin(1)], theirs["masks"][:, 0])


def test_gradients_match_in_fp64(tmp_path):
    ours, model, *inputs = run_ours("maskrcnn", "fp64", "train", tmp_path)
    sum(losses_on_our_samples(ours, model, *inputs).values()).backward()
    pairs = {name: (one.detach(), one.grad) for name, one in model.named_parameters()}
    for kind in ("weight", "bias"):
        # Ours has no rows for the background, and one layer for the first stage's answers.
        for name, rows in (("box_predictor.bbox_pred", 4), ("mask_predictor.mask_fcn_logits", 1)):
            key = f"roi_heads.{name}.{kind}"
            pairs[key] = [tensor[rows:] for tensor in pairs[key]]
        parts = [pairs.pop(f"rpn.head.{name}.{kind}") for name in ("cls_logits", "bbox_pred")]
        pairs[f"rpn.{kind}"] = [torch.cat(both) for both in zip(*parts, strict=True)]
    assert_same_gradients(ours, pairs)


CASCADE = [
    *("model.regions.match_ious=0.5,0.6,0.7", "model.regions.box_by_class=false"),
    "model.crops.aligned=true",
]


def refined(ours, stage, image):
    coder = BoxCoder([weight * (stage + 1) for weight in (10, 10, 5, 5)])
    codes, regions = ours[f"codes.{stage}"][image, :, 0], ours[f"regions.{stage}"][image]
    return coder, ops.clip_boxes_to_image(coder.decode_single(codes, regions), (HEIGHT, WIDTH))


def answers_of_stage(ours, stage, image):
    regions = ours[f"regions.{stage}"][image]
    levels = (4 + (ops.box_area(regions).sqrt() / 224).log2()).floor().clamp(2, 5).long()
    crops = torch.stack(
        [
            ops.roi_align(ours[f"map.{i}"][image, None], [regions], 7, 0.25 / 2**i, 2, aligned=True)
            for i in range(4)
        ]
    )[levels - 2, torch.arange(len(regions))]

    def layer(name, values):
        parts = (ours[f"value.box_head.{stage}.{name}.{kind}"] for kind in ("weight", "bias"))
        return F.linear(values, *(part.double() for part in parts))

    hidden = layer("hidden.0", crops.permute(0, 2, 3, 1).flatten(1)).relu()
    hidden = layer("hidden.1", hidden).relu()
    return layer("class", hidden), layer("box", hidden)


def test_each_stage_of_a_cascade_learns_from_the_one_before(tmp_path):
    ours, _, _, targets = run_ours("maskrcnn", "fp64", "train", tmp_path, *CASCADE)
    assert ours["is_real"].all()
    class_loss = box_loss = 0
    matched = []
    for stage, (least_iou, weight) in enumerate([(0.5, 1), (0.6, 0.5), (0.7, 0.25)]):
        matched.append(0)
        for image, target in enumerate(targets):
            regions = ours[f"regions.{stage}"][image]
            logits, codes = answers_of_stage(ours, stage, image)
            assert_near(ours[f"logits.{stage}"][image], logits, 1e-9)
            assert_near(ours[f"codes.{stage}"][image, :, 0], codes, 1e-9)
            coder, boxes = refined(ours, stage, image)
            if stage < 2:
                assert_near(ours[f"regions.{stage + 1}"][image], boxes, 1e-9)
            labels = torch.zeros(len(regions), dtype=torch.long)
            if len(target["boxes"]) > 0:
                overlaps, nearest = ops.box_iou(regions, target["boxes"]).max(1)
                hits = overlaps >= least_iou
                labels[hits] = target["labels"][nearest[hits]]
                wanted = coder.encode_single(target["boxes"][nearest[hits]], regions[hits])
                errors = F.smooth_l1_loss(codes[hits], wanted, beta=1 / 9, reduction="sum")
                box_loss += weight * errors
                matched[-1] += hits.sum()
            class_loss += weight * F.cross_entropy(logits, labels, reduction="sum")
    assert matched[0] > matched[2] > 0
    assert_near(ours["loss.class"], class_loss / ours["is_real"].numel(), 1e-9)
    assert_near(ours["loss.box"], box_loss / ours["is_real"].numel(), 1e-9)


def test_a_cascade_detects_with_its_last_boxes_and_its_mean_scores(tmp_path):
    ours, *_ = run_ours("maskrcnn", "fp64", "eval", tmp_path, *CASCADE)
    for image in range(len(COUNTS)):
        scores = sum(ours[f"logits.{stage}"][image].softmax(1) for stage in range(3))[:, 1:] / 3
        boxes = refined(ours, 2, image)[1].repeat_interleave(CLASSES, 0)
        labels = torch.arange(scores.numel()) % CLASSES
        kept = ops.batched_nms(boxes, scores.flatten(), labels, 0.5)[:20]
        assert_near(ours["kept.scores"][image], scores.flatten()[kept], 1e-9)
        assert_near(ours["kept.boxes"][image], boxes[kept], 1e-9)
        assert ours["kept.labels"][image].equal(labels[kept])
