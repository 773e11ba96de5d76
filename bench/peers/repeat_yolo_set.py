"""Makes a YOLO set of over a thousand images, by repeating another's training images."""

import argparse
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import yaml


def enlarge(file: Path, out: Path) -> None:
    """With grain, so that it is as many bytes as a phone's photo."""
    image = cv2.imread(str(file))
    size = (4000, 3000) if image.shape[1] > image.shape[0] else (3000, 4000)
    grain = np.random.default_rng(0).integers(10, size=(*size[::-1], 1), dtype=np.uint8)
    large = cv2.add(cv2.resize(image, size), grain.repeat(3, axis=2))
    cv2.imwrite(str(out), large, [cv2.IMWRITE_JPEG_QUALITY, 92])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--12mp", dest="large", action="store_true", help="enlarge the photos")
    args = parser.parse_args()

    files = sorted((args.source / "train/images").glob("*.jpg"))
    train, repeats = (files[1:33], 32) if args.large else (files[1:], 8)
    for split, chosen, count in (("train", train, repeats), ("val", files[:1], 1)):
        images, labels = args.out / split / "images", args.out / split / "labels"
        images.mkdir(parents=True)
        labels.mkdir()
        for index, file in enumerate(chosen):
            first = images / f"{index}_0.jpg"
            if args.large:
                enlarge(file, first)
            else:
                shutil.copyfile(file, first)
            for copy in range(count):
                if copy > 0:
                    os.link(first, images / f"{index}_{copy}.jpg")
                label = args.source / f"train/labels/{file.stem}.txt"
                shutil.copyfile(label, labels / f"{index}_{copy}.txt")
    names = yaml.safe_load((args.source / "data.yaml").read_text())["names"]
    description = {"train": "train/images", "val": "val/images", "names": names}
    (args.out / "data.yaml").write_text(yaml.safe_dump(description))


if __name__ == "__main__":
    main()
