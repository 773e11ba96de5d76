import io
import json
import re
import shutil
from datetime import datetime
from html.parser import HTMLParser

import pytest
import yaml
from PIL import Image
from support import QUICK, boxwright, figures, read_events, write_noise
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


class Page(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed((run / "report.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def test_tensorboard_reads_scalars_images_and_the_config(detector):
    board = EventAccumulator(str(detector / "tensorboard")).Reload()
    for tag, kind, key in (
        ("train/loss", "train", "loss"),
        ("val/AP", "eval", "AP"),
        ("val/loss", "eval", "loss"),
    ):
        expected = {event["step"]: event[key] for event in read_events(detector, kind)}
        assert {event.step: event.value for event in board.Scalars(tag)} == pytest.approx(expected)
    for tag in ("inputs/0", "worst/0"):
        image = board.Images(tag)[-1]
        assert Image.open(io.BytesIO(image.encoded_image_string)).size == (
            image.width,
            image.height,
        )
    config = board.Tensors("config")[0].tensor_proto.string_val[0]
    assert yaml.safe_load(config) == yaml.safe_load((detector / "config.yaml").read_text())


def test_the_validation_loss_falls_to_near_the_training_loss(detector):
    losses = [event["loss"] for event in read_events(detector, "eval")]
    assert losses[-1] < losses[0]
    assert 0.4 < losses[-1] / read_events(detector, "train")[-1]["loss"] < 1.5


def test_the_page_is_whole_and_self_contained(detector):
    page = Page(detector)
    best = json.loads((detector / "summary.json").read_text())["best"]
    for text in (
        "Finished",
        "Confusion",
        "Its worst images",
        "What training sees",
        f"{best['AP']:.3f}",
    ):
        assert text in page.texts
    links = [
        value
        for _, attributes in page.tags
        for key, value in attributes.items()
        if key in ("src", "href")
    ]
    assert links
    assert all(link.startswith("data:image/jpeg") for link in links)


def test_names_stay_text(tmp_path):
    names = ['<script>alert("x")', "\"><img src=x onerror='y'>", "{0} &amp; co"]
    for seed in range(60):
        write_noise(tmp_path / "data" / names[seed % 3] / f"<iframe>{seed}.png", seed)
    run = tmp_path / "<marquee>"
    boxwright("train", tmp_path / "data", "--out", run, *QUICK)
    page = Page(run)
    assert {tag for tag, _ in page.tags}.isdisjoint({"script", "img", "iframe", "marquee"})
    assert {*names, "<marquee>"} <= set(page.texts)
    assert any(text.startswith("<iframe>") for text in page.texts)


def test_dllogger_and_the_profile(shapes, tmp_path):
    printed = boxwright(
        "train", shapes, "--out", tmp_path, *QUICK, "--profile", "report.dllogger=true"
    ).stdout
    shares = dict(re.findall(r"^(\w+) +[\d.]+ +([\d.]+)%$", printed, re.MULTILINE))
    assert {"data", "forward", "loss", "backward", "optimizer"} <= set(shares)
    assert sum(map(float, shares.values())) == pytest.approx(100, abs=1)

    lines = (tmp_path / "dllogger.json").read_text().splitlines()
    records = [json.loads(line.removeprefix("DLLL ")) for line in lines if line.startswith("DLLL ")]
    assert [record.get("step") for record in records] == [None, "PARAMETER", [0, 1], [0, 1], []]
    for record in records:
        moment = datetime.fromisoformat(record["datetime"]).timestamp()
        assert moment == pytest.approx(float(record["timestamp"]), abs=1e-3)


def test_runs_are_compared_and_a_leak_is_named(detector, shapes, tmp_path):
    leaky = shutil.copytree(shapes, tmp_path / "leaky")
    for kind, extension in (("images", "jpg"), ("labels", "txt")):
        (leaky / f"val/{kind}/00007.{extension}").rename(leaky / f"train/{kind}/leak.{extension}")
    other = tmp_path / "other"
    boxwright("train", leaky, "--out", other, *QUICK)

    result = boxwright("eval", detector, other)
    assert re.findall("Warning: (.*) trained on at least 1 of", result.stderr) == [str(other)]
    rows = {line.split()[0]: line.split()[1:] for line in result.stdout.splitlines() if line}
    alone = [figures(run, shapes) for run in (detector, other)]
    assert rows["circle"] == [f"{one['per_class']['circle']['AP']:.3f}" for one in alone]
    lines = boxwright("eval", detector, other, shapes, "--json").stdout.splitlines()
    assert [json.loads(line)["AP"] for line in lines] == [one["AP"] for one in alone]
