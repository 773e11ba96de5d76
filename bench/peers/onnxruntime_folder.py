"""Prints a line of JSON for each JPEG file in a folder, as `boxwright predict --json` does."""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import onnxruntime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--pool", action="store_true", help="give each thread its own images")
    args = parser.parse_args()

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if args.pool else args.threads
    session = onnxruntime.InferenceSession(args.model, options)
    threshold = json.loads(session.get_modelmeta().custom_metadata_map["threshold"])

    def line_for(file: Path) -> str:
        image = cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)
        boxes, scores, classes, _ = session.run(None, {"input_tensor": image[None]})
        kept = scores >= threshold
        found = [values[kept].tolist() for values in (boxes, scores, classes)]
        return json.dumps({"image": str(file), "detections": found})

    with ThreadPoolExecutor(args.threads if args.pool else 1) as pool:
        for line in pool.map(line_for, sorted(args.folder.glob("*.jpg"))):
            print(line)


if __name__ == "__main__":
    main()
