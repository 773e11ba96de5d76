"""No image is both trained on and scored."""

import re
import shutil

from support import QUICK, boxwright, figures, refusal, write_noise


def write_classes(root, seeds):
    """Each image is a class of its own, so that the figures show which images were scored."""
    for seed in seeds:
        write_noise(root / f"class{seed}/image.png", seed)
    return root


def scored_images(*arguments):
    return {name for name, row in figures(*arguments)["per_class"].items() if row["examples"]}


def test_the_holdout_stays_when_images_are_added_or_renamed(tmp_path):
    data = write_classes(tmp_path / "data", range(30))
    assert "No validation split" in boxwright("train", data, "--out", tmp_path / "a", *QUICK).stderr
    first = scored_images(tmp_path / "a")
    assert 0 < len(first) < 15
    assert scored_images(tmp_path / "a", "--split", "train").isdisjoint(first)

    for image in list(write_classes(data, range(30, 60)).glob("*/image.png")):
        image.rename(image.with_name("renamed.png"))
    boxwright("train", data, "--out", tmp_path / "b", *QUICK)
    assert scored_images(tmp_path / "b") & {f"class{seed}" for seed in range(30)} == first


def test_only_the_training_set_is_scored_in_part(tmp_path):
    data = write_classes(tmp_path / "data", range(30))
    boxwright("train", data, "--out", tmp_path / "run", *QUICK)
    model = tmp_path / "run/model.safetensors"
    moved = shutil.move(data, tmp_path / "moved")
    assert len(scored_images(model, moved)) < 15
    assert len(scored_images(model, moved, "--split", "all")) == 30
    for seed in range(30):
        write_noise(tmp_path / f"new/class{seed}/image.png", 100 + seed)
    assert len(scored_images(model, tmp_path / "new")) == 30


def test_copies_of_validation_and_test_images_are_not_trained_on(tmp_path):
    write_classes(tmp_path / "data/train", range(10))
    write_classes(tmp_path / "data/valid", [0, 1])
    write_noise(tmp_path / "data/valid/class5/new.png", 20)
    write_classes(tmp_path / "data/test", [2, 21])
    messages = boxwright("train", tmp_path / "data", "--out", tmp_path / "run", *QUICK).stderr
    assert "7 images for training, 3 for validation" in messages


def test_a_validation_set_that_is_the_training_set_is_replaced(tmp_path):
    data = write_classes(tmp_path / "data", range(30))
    messages = boxwright("train", data, "--val", data, "--out", tmp_path / "run", *QUICK).stderr
    counts = re.search(r"(\d+) images for training, (\d+) for", messages).groups()
    assert sum(map(int, counts)) == 30
    assert len(scored_images(tmp_path / "run")) == int(counts[1])


def test_a_test_split_never_selects_the_model(tmp_path):
    write_classes(tmp_path / "data/train", range(30))
    for seed in range(30):
        write_noise(tmp_path / f"data/test/class{seed}/image.png", 100 + seed)
    run = tmp_path / "run"
    messages = boxwright("train", tmp_path / "data", "--out", run, *QUICK).stderr
    counts = re.search(r"(\d+) images for training, (\d+) for", messages).groups()
    assert sum(map(int, counts)) == 30
    assert len(scored_images(run)) == int(counts[1])
    assert len(scored_images(run, "--split", "test")) == 30


def test_classes_are_matched_by_name(tmp_path):
    data = write_classes(tmp_path / "data", range(10))
    for name in ("aardvark", "class7", "class8"):
        write_noise(tmp_path / f"val/{name}/image.png", 50)
    run = tmp_path / "run"
    messages = boxwright("train", data, "--val", tmp_path / "val", "--out", run, *QUICK).stderr
    assert "Not scored, as the model lacks them: aardvark" in messages
    assert scored_images(run) == {"class7", "class8"}
    others = write_classes(tmp_path / "others", range(70, 73))
    assert "No class name matches" in refusal("eval", run, others)


def test_training_images_are_scored_only_on_request(tmp_path):
    data = write_classes(tmp_path / "data", range(10))
    write_noise(tmp_path / "other/class1/image.png", 50)
    write_noise(tmp_path / "other/class2/image.png", 51)
    boxwright("train", data, "--val", tmp_path / "other", "--out", tmp_path / "run", *QUICK)
    assert "trained on these images" in refusal("eval", tmp_path / "run", data)
    assert "flatter it" in boxwright("eval", tmp_path / "run", data, "--split", "all").stderr


def test_a_validation_split_that_is_added_later_is_used(tmp_path):
    write_classes(tmp_path / "data/train", range(30))
    boxwright("train", tmp_path / "data", "--out", tmp_path / "run", *QUICK)
    write_noise(tmp_path / "data/val/class3/image.png", 50)
    assert scored_images(tmp_path / "run") == {"class3"}


def test_augmented_copies_of_a_photo_are_held_out_together(tmp_path):
    for seed in range(90):
        write_noise(tmp_path / f"data/class{seed // 3}/photo{seed // 3}_jpg.rf.{seed}.jpg", seed)
    boxwright("train", tmp_path / "data", "--out", tmp_path / "run", *QUICK)
    assert {row["examples"] for row in figures(tmp_path / "run")["per_class"].values()} == {0, 3}
