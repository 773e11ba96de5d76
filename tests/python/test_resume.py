import json
import random
import resource
import shutil
import signal
import time

import pytest
from support import boxwright, checkpoints, read_events, refusal, start, wait_until, write_noise
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

OPTIONS = [
    *("--weights", "none", "--size", 64, "--batch", 2, "--threads", 2),
    *("train.eval_every_steps=11", "schedule.name=plateau", "schedule.patience=1"),
    *("checkpoint.every_steps=4", "report.dllogger=true"),
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "shapes"
    boxwright("data", "generate", "--out", folder, "--images", 24)
    return folder


def command(data, run, *more, steps=40):
    return ["train", data, "--out", run, "--steps", steps, *OPTIONS, *more]


def outcome(run):
    """Every tensor of the last checkpoint, the model, and the logs without their timings."""
    last = checkpoints(run)[-1].read_bytes()
    board = EventAccumulator(str(run / "tensorboard"), purge_orphaned_data=False).Reload()
    return {
        "tensors": hash(last[8 + int.from_bytes(last[:8], "little") :]),
        "model": hash((run / "model.safetensors").read_bytes()),
        "metrics": [(one["step"], one["loss"], one.get("lr")) for one in read_events(run)],
        "board": [(event.step, event.value) for event in board.Scalars("train/loss")],
        "dllogger": (run / "dllogger.json").read_text().count('"lr"'),
        "best": json.loads((run / "summary.json").read_text())["best"],
    }


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "unbroken"
    boxwright(*command(data, run))
    return run


@pytest.fixture
def copy(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "run")


@pytest.mark.parametrize(
    ("kills", "steps"), [(6, 100), pytest.param(50, 700, marks=pytest.mark.slow)]
)
def test_killed_runs_end_as_an_unbroken_one(kills, steps, data, tmp_path):
    boxwright(*command(data, tmp_path / "unbroken", steps=steps))
    run = tmp_path / "killed"
    dice = random.Random(0)
    torn_saves = 0
    for kill in range(kills):
        process = start(command(data, run, f"runtime.loader_threads={1 + kill % 3}", steps=steps))
        # Moments are counted from a step of the run's own, so a fast machine does not finish first.
        earlier = checkpoints(run)[-1:]
        wait_until(lambda earlier=earlier: checkpoints(run)[-1:] != earlier, process)
        if kill % 2:
            wait_until(lambda: any(run.glob("checkpoints/.*.tmp")), process)
        else:
            time.sleep(dice.uniform(0, 0.12))
        process.kill()
        assert process.communicate() and process.returncode == -signal.SIGKILL
        torn_saves += any(run.glob("checkpoints/.*.tmp"))
    assert torn_saves > 0
    assert "Resuming from step" in boxwright(*command(data, run, steps=steps)).stderr
    assert outcome(run) == outcome(tmp_path / "unbroken")
    assert len(checkpoints(run)) == 3
    assert not any(run.rglob(".*.tmp"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_a_second_process_is_refused(stop, data, unbroken, tmp_path):
    process = start(command(data, tmp_path))
    wait_until((tmp_path / "metrics.jsonl").exists, process)
    process.send_signal(signal.SIGSTOP)
    assert "Another process" in refusal(*command(data, tmp_path, "--overwrite"))
    process.send_signal(stop)
    process.send_signal(signal.SIGCONT)
    step = process.communicate()[1].split("Stopped at step ")[1].split()[0]
    assert process.returncode == 1
    assert f"Resuming from step {step} " in boxwright("train", "--out", tmp_path).stderr
    assert outcome(tmp_path) == outcome(unbroken)


def flipped(content, offset):
    return content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: flipped(content, len(content) // 2),
        lambda content: flipped(content, content.index(b"evaluated_step") + 18),
        lambda content: flipped(content, content.index(b"boxwright_checksum")),
    ],
)
def test_a_damaged_checkpoint_costs_one_interval(damage, data, unbroken, copy):
    newest = checkpoints(copy)[-1]
    newest.write_bytes(damage(newest.read_bytes()))
    messages = boxwright(*command(data, copy)).stderr
    assert f"Passing over a checkpoint: {newest}" in messages
    assert "Resuming from step 36 " in messages
    assert outcome(copy) == outcome(unbroken)


def test_nothing_is_lost_when_no_checkpoint_is_whole_or_there(data, copy):
    model = (copy / "model.safetensors").read_bytes()
    for file in checkpoints(copy):
        file.write_text("")
    assert "No checkpoint" in refusal(*command(data, copy))
    shutil.rmtree(copy / "checkpoints")
    assert "--overwrite" in refusal(*command(data, copy))
    assert (copy / "model.safetensors").read_bytes() == model


def test_a_lost_model_is_written_again(data, unbroken, copy):
    (copy / "model.safetensors").write_text("")
    assert "written again" in boxwright(*command(data, copy)).stderr
    assert outcome(copy) == outcome(unbroken)


def test_overwrite_does_not_restart_the_same_unfinished_run(data, unbroken, copy):
    checkpoints(copy)[-1].unlink()
    (copy / "summary.json").unlink()
    assert "Resuming from step 36 " in boxwright(*command(data, copy, "--overwrite")).stderr
    assert outcome(copy) == outcome(unbroken)


def test_a_full_disk_leaves_the_checkpoints_whole(data, unbroken, copy):
    checkpoints(copy)[-1].unlink()
    before = {file: file.read_bytes() for file in checkpoints(copy)}

    def leave_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000_000, 20_000_000))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    process = start(command(data, copy), preexec_fn=leave_little_room, restore_signals=False)
    messages = process.communicate()[1]
    assert process.returncode == 1
    assert "step-00000040.safetensors: File too large. Free some space" in messages
    assert {file: file.read_bytes() for file in (copy / "checkpoints").iterdir()} == before
    boxwright(*command(data, copy))
    assert outcome(copy) == outcome(unbroken)


def test_a_finished_run_says_so_and_more_steps_continue_it(data, copy):
    files = {file: file.stat().st_mtime_ns for file in copy.rglob("*") if file.is_file()}
    assert "has finished" in boxwright(*command(data, copy)).stderr
    assert {file: file.stat().st_mtime_ns for file in files} == files

    messages = boxwright(*command(data, copy, "runtime.threads=1", steps=50)).stderr
    assert "from 40 steps to 50" in messages
    assert "runtime.threads: was 2, is 1" in messages
    assert [one["step"] for one in read_events(copy, "train")] == [10, 20, 30, 40, 50]
    assert "train.steps: was 50, is 40" in refusal(*command(data, copy))


def test_other_options_or_data_are_refused_with_the_difference(data, copy, tmp_path):
    assert "augment.flip: was 0.5, is 0" in refusal(*command(data, copy, "augment.flip=0"))
    moved = shutil.copytree(data, tmp_path / "moved")
    assert "has finished" in boxwright(*command(moved, copy)).stderr

    label = moved / "train/labels/00000.txt"
    label.write_text(label.read_text().replace("0.", "0.0", 1))
    assert "training labels: was" in refusal(*command(moved, copy))
    write_noise(moved / "val/images/new.jpg", 0)
    assert "validation images: was 6, is 7" in refusal(*command(moved, copy))


def test_watching_scores_each_checkpoint_of_a_live_run(data, tmp_path):
    run = tmp_path / "run"
    watcher = start(["eval", run, "--watch", "--json", "--threads", 1])
    boxwright(*command(data, run, "checkpoint.keep=99", "checkpoint.every_steps=0", steps=22))
    lines = [json.loads(line) for line in watcher.communicate()[0].splitlines()]
    assert watcher.returncode == 0
    assert [line["step"] for line in lines] == [11, 22]
    expected = [one["AP"] for one in read_events(run, "eval")]
    assert [line["AP"] for line in lines] == pytest.approx(expected, abs=1e-3)
    assert "No checkpoint came" in refusal("eval", tmp_path / "none", "--watch", "--timeout", 0)
