import shutil

import pytest
from support import NARROW, QUICK, boxwright, figures, predict, refusal, write_noise


@pytest.fixture(scope="module")
def lopsided(tmp_path_factory):
    """Nothing in an image tells its class, so a model can learn only how much each counts."""
    folder = tmp_path_factory.mktemp("data") / "lopsided"
    for index in range(250):
        split = "val" if index >= 200 else "train"
        write_noise(
            folder / split / ("rare" if index % 5 == 0 else "common") / f"{index}.png", index
        )
    return folder


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ([], 0.2),
        (["train.class_balance=1"], 0.5),
        (["train.class_weights=rare=16"], 0.8),
        (["train.class_weights=rare=16", "augment.mixup=0.5", "augment.cutmix=1"], 0.8),
    ],
)
def test_class_weights_set_the_odds(options, share, lopsided, tmp_path):
    flags = ["--weights", "none", "--size", 32, "--steps", 60, "--batch", 50, "--lr", 0.2, NARROW]
    only_bias = [
        "train.freeze=backbone.*,head.weight",
        "train.initializers=constant value=0 of=head.*",
    ]
    last = ["model.label_smoothing=0", "train.eval_every_steps=60"]
    boxwright("train", lopsided, "--out", tmp_path, *flags, *only_bias, *last, *options)
    (line,) = predict(tmp_path, lopsided / "val/rare/200.png")
    scores = {item["class"]: item["score"] for item in line["classes"]}
    assert scores["rare"] == pytest.approx(share, abs=0.05)


def test_a_weight_for_no_class_is_refused(lopsided, tmp_path):
    message = refusal("train", lopsided, "--out", tmp_path, *QUICK, "train.class_weights=rar=2")
    assert "Did you mean rare?" in message


def test_precision_and_recall_follow_from_the_answers(classifier, colours, tmp_path):
    data = shutil.copytree(colours, tmp_path / "mislabelled")
    for file in sorted((data / "red").iterdir())[:10]:
        file.rename(data / "green" / file.name)
    lines = predict(classifier, data)
    pairs = [(line["image"].split("/")[-2], line["classes"][0]["class"]) for line in lines]
    truth, answers = zip(*pairs, strict=True)
    per_class = figures(classifier, data, "--split", "all")["per_class"]
    for name, own in per_class.items():
        right = pairs.count((name, name))
        assert own["precision"] == pytest.approx(right / answers.count(name))
        assert own["recall"] == pytest.approx(right / truth.count(name))
    assert per_class["red"]["precision"] < per_class["red"]["recall"]
