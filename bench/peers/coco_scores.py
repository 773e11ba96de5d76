"""Usage: coco_scores.py LIBRARY TRUTH RESULTS bbox|segm. Prints AP, as its last line."""

import sys
from importlib import import_module


def main() -> None:
    name, truth_file, results_file, shape = sys.argv[1:]
    library = import_module(name)
    truth = library.COCO(truth_file)
    scorer = library.COCOeval if name == "hotcoco" else library.COCOeval_faster
    scores = scorer(truth, truth.loadRes(results_file), shape)
    scores.evaluate()
    scores.accumulate()
    scores.summarize()
    print(scores.stats[0])


if __name__ == "__main__":
    main()
