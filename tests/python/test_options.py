import pytest
import yaml
from support import ROOT, boxwright, refusal, write


def config(*arguments):
    return yaml.safe_load(boxwright("config", *arguments).stdout)


def test_precedence_is_preset_base_file_flag_override(tmp_path):
    write(tmp_path / "bases/base.yaml", "train: {seed: 1, batch: 2}\nmodel: {width: 32}")
    text = "base: bases/base.yaml\ntrain.batch: 3\nmodel:\n  name: dense_resnet50\n  width: 48"
    file = write(tmp_path / "pets.yaml", text)
    resolved = config("--config", file, "--model", "dense_resnet18", "model.width=72")
    assert (resolved["train"]["seed"], resolved["train"]["batch"]) == (1, 3)
    assert resolved["model"]["width"] == 72
    assert resolved["model"]["weights"] == "hf:timm/resnet18.a1_in1k"


def test_a_later_length_replaces_an_earlier_one(tmp_path):
    train = config("--config", write(tmp_path / "a.yaml", "train.steps: 5"), "train.epochs=2")
    assert (train["train"]["epochs"], train["train"]["steps"]) == (2, "auto")


def test_every_model_prints_a_config_that_reads_back(tmp_path):
    for line in boxwright("models").stdout.splitlines():
        printed = boxwright("config", "--model", line.split()[0]).stdout
        assert (
            boxwright("config", "--config", write(tmp_path / "a.yaml", printed)).stdout == printed
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "model:\n  head_dept: 2",
            ":2: model.head_dept is not an option. Did you mean model.head_d",
        ),
        ("train:\n\n  lr: 0.1", ":3: train.lr is not an option. Did you mean optimizer.lr?"),
        (
            "model:\n  nms_iou: 60",
            ":2: model.nms_iou is '60', but must be a number between 0 and 1",
        ),
        ("input: {size: 300}", "must be a multiple of 32"),
        ("model.name: dense_resnet19", ":1: there is no model 'dense_resnet19'. Did you mean"),
        ("model.name: classifier_resnet18\naugment.mosaic: 1", "augment.mosaic is not an option"),
        ("train: {seed: 1}\ntrain.seed: 2", ":2: train.seed is also set at"),
        ("base: pets.yaml", "Do they name each other?"),
        ("train: [", "not valid YAML"),
    ],
)
def test_mistakes_are_named_with_their_line(text, message, tmp_path):
    assert message in refusal("config", "--config", write(tmp_path / "pets.yaml", text))


def test_the_reference_page_is_current():
    page = (ROOT / "docs/options.md").read_text()
    assert boxwright("config", "--describe").stdout in page
    classifier = boxwright("config", "--describe", "--model", "classifier_mobilenetv2").stdout
    shared = ("| `model.name`", "| `model.weights`")
    assert [
        row for row in classifier.splitlines() if row not in page and not row.startswith(shared)
    ] == []
