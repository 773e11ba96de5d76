"""Times whole training steps of a PyTorch model, tuned as far as PyTorch allows."""

import argparse
import json
import resource
import statistics
import time
from collections.abc import Callable

import effdet
import timm
import torch
import torchvision
from dense_detector import Dense

WARMUP_STEPS = 3
OBJECTS_PER_IMAGE = 8

# A model, and its loss on a batch of images.
Learner = tuple[torch.nn.Module, Callable[[torch.Tensor], torch.Tensor]]


def random_objects(args: argparse.Namespace) -> tuple[torch.Tensor, torch.Tensor]:
    """Boxes as `boxwright bench` makes them, and labels from 1."""
    shape = (args.batch, OBJECTS_PER_IMAGE)
    corners = torch.rand(*shape, 2) / 2
    boxes = torch.cat([corners, corners + torch.rand(*shape, 2) * 0.45 + 0.05], 2)
    return (boxes * args.size).to(args.device), torch.randint(1, args.classes, shape).to(
        args.device
    )


def compiled(module: torch.nn.Module, args: argparse.Namespace) -> torch.nn.Module:
    if args.compile:
        module.compile(backend=args.compile)
    return module


def dense_learner(_: str, args: argparse.Namespace) -> Learner:
    model = compiled(Dense(args.classes), args)
    boxes, labels = random_objects(args)
    return model, lambda images: model(images, boxes, labels)


def timm_learner(name: str, args: argparse.Namespace) -> Learner:
    model = compiled(timm.create_model(name, num_classes=args.classes), args)
    labels = torch.randint(args.classes, (args.batch,), device=args.device)
    return model, lambda images: torch.nn.functional.cross_entropy(model(images).float(), labels)


def effdet_learner(name: str, args: argparse.Namespace) -> Learner:
    config = effdet.get_efficientdet_config(name)
    # We have no stochastic depth, so it is spared that.
    config.update(num_classes=args.classes, image_size=(args.size, args.size), backbone_args={})
    network = compiled(effdet.EfficientDet(config, pretrained_backbone=False), args)
    model = effdet.DetBenchTrain(network).to(args.device)
    boxes, labels = random_objects(args)
    if not args.compile:
        return model, lambda images: model(images, {"bbox": boxes, "cls": labels})["loss"]
    # For a GPU, effdet matches anchors in its loader, so that stays out of the step.
    targets = model.anchor_labeler.batch_label_anchors(boxes, labels)
    loss = compiled(model.loss_fn, args)
    return model, lambda images: loss(*network(images), *targets)[0]


def transformers_learner(name: str, args: argparse.Namespace) -> Learner:
    from dfine_configs import dfine_config  # The GPU's bundle has no transformers.
    from transformers import DFineForObjectDetection

    model = DFineForObjectDetection(dfine_config(name.removeprefix("dfine-"), args.classes))
    boxes, labels = random_objects(args)
    frames = torchvision.ops.box_convert(boxes / args.size, "xyxy", "cxcywh")
    targets = [{"boxes": b, "class_labels": n} for b, n in zip(frames, labels, strict=True)]
    return model, lambda images: model(images, labels=targets).loss


def ellipses_in(boxes: torch.Tensor, size: int) -> torch.Tensor:
    """[N, size, size]: the masks that `boxwright bench` gives its boxes."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    offsets = (
        (torch.arange(size).to(boxes) + 0.5 - centres[..., None]) / halves[..., None]
    ).square()
    return (offsets[:, 0, None, :] + offsets[:, 1, :, None] <= 1).to(torch.uint8)


def torchvision_learner(name: str, args: argparse.Namespace) -> Learner:
    sizes = {} if name.startswith("ssd") else {"min_size": args.size, "max_size": args.size}
    backgrounds = 0 if name.startswith("retinanet") else 1
    model = torchvision.models.get_model(
        name, weights_backbone=None, num_classes=args.classes + backgrounds, **sizes
    )
    compiled(model.backbone, args)
    # It stacks its images anew, which loses their layout.
    model.backbone.register_forward_pre_hook(
        lambda _, given: given[0].contiguous(memory_format=torch.channels_last)
    )
    targets = [{"boxes": b, "labels": n} for b, n in zip(*random_objects(args), strict=True)]
    if name.startswith("maskrcnn"):
        for target in targets:
            target["masks"] = ellipses_in(target["boxes"], args.size)
    return model, lambda images: sum(model(list(images), targets).values())


def main() -> None:
    learners = {
        "timm": timm_learner,
        "effdet": effdet_learner,
        "torchvision": torchvision_learner,
        "transformers": transformers_learner,
        "boxwright": dense_learner,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=learners)
    parser.add_argument("model")
    for name in ("batch", "size", "classes", "steps"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--precision", choices=["fp32", "bf16"], required=True)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compile", metavar="BACKEND", help="on a CPU, it only slows a step")
    parser.add_argument("--wait", action="store_true", help="once warm, wait for a line of input")
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.set_flush_denormal(True)  # Before its threads start, so that they inherit it.

    model, loss_of = learners[args.library](args.model, args)
    model = model.to(args.device, memory_format=torch.channels_last).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    images = torch.rand(args.batch, 3, args.size, args.size, device=args.device)
    images = images.contiguous(memory_format=torch.channels_last)

    def seconds_of_step() -> float:
        start = time.perf_counter()
        with torch.autocast(args.device, dtype=torch.bfloat16, enabled=args.precision == "bf16"):
            loss = loss_of(images)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()  # Waits for the device, as our step does.
        return time.perf_counter() - start

    if args.wait:
        seconds_of_step()
        torch.cuda.empty_cache()
        print("ready", flush=True)
        input()
    seconds = [seconds_of_step() for _ in range(WARMUP_STEPS + args.steps)]

    result = {
        "images_per_second": args.batch / statistics.median(seconds[WARMUP_STEPS:]),
        "peak_rss_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
