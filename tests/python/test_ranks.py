"""Jobs of several real MPI ranks, beside one process."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from safetensors.torch import load_file
from support import (
    PROGRAMS,
    boxwright,
    checkpoints,
    figures,
    read_events,
    refusal,
    start,
    wait_until,
    write,
    write_noise,
)

NARROW = ["model.backbone.width=0.35", "--weights", "none", "--size", 64, "--device", "cpu"]
FEW_REGIONS = [
    *("model.regions.samples=16", "model.proposals.count=20", "model.proposals.width=16"),
    *("model.proposals.training_count=50", "model.neck.width=16", "model.regions.width=32"),
]
MODELS = {
    "dense": ["--model", "dense_mobilenetv2"],
    "mask_rcnn": ["--model", "mask_rcnn_mobilenetv2", *FEW_REGIONS, "model.mask.width=8"],
    # Its last maps normalise four values, which at a higher rate swells rounding 1,000-fold a step.
    "ssd": [
        "--model",
        "ssd_mobilenetv1",
        "optimizer.lr=1e-4",
        "optimizer.l2_groups=*=0.001",
        "train.accumulate=2",
    ],
    "efficientdet": ["--model", "efficientdet_d0", "model.loss.divisor=image"],
    "dfine": [
        "--model",
        "dfine_n",
        "model.width=32",
        "model.denoising.pairs=10",
        "optimizer.lr=1e-4",
    ],
    "centernet": ["--model", "centernet_mobilenetv2", "model.width=16"],
    "yolov3": ["--model", "yolov3_mobilenetv2", "model.width=16"],
}
# Adam would divide a gradient that is only rounding by itself, and so make a whole step of it.
PLAIN_STEPS = ["optimizer.name=sgd", "--lr", 0.01]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """With 11 validation images, and none of the objects of half of the training ones."""
    folder = tmp_path_factory.mktemp("data") / "shapes"
    boxwright("data", "generate", "--out", folder, "--images", 44, "--outlines")
    for labels in sorted(folder.glob("train/labels/*.txt"))[::2]:
        labels.write_text("")
    return folder


def command(data, run, *more, steps=3, batch=4):
    return ["train", data, "--out", run, "--steps", steps, "--batch", batch, *NARROW, *more]


def weights(run):
    return load_file(checkpoints(run)[-1])


def largest_difference(run, other):
    ours, theirs = weights(run), weights(other)
    return max((ours[name] - theirs[name]).abs().max().item() for name in ours)


def mpirun(*arguments):
    cache = (PROGRAMS.parent / "CMakeCache.txt").read_text()
    program = cache.split("MPIEXEC_EXECUTABLE:FILEPATH=")[1].splitlines()[0]
    return [program, "--allow-run-as-root", "--oversubscribe", *map(str, arguments)]


def rank_processes(run):
    """The ids of the ranks that train in the folder, in order."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_text().split("\0")
            if str(run) in words and words[0].endswith("boxwright"):
                pairs = (process / "environ").read_text().split("\0")
                found |= {one: int(process.name) for one in pairs if "COMM_WORLD_RANK=" in one}
        except OSError:
            continue
    return [found[rank] for rank in sorted(found)]


@pytest.mark.parametrize("model", MODELS)
def test_two_ranks_learn_what_one_process_does(model, data, tmp_path):
    for ranks in (1, 2):
        more = [*MODELS[model], "--ranks", ranks, "--threads", 1]
        boxwright(*command(data, tmp_path / f"fp32-{ranks}", *more, "--precision", "fp32", steps=1))
        exact = [*more, *PLAIN_STEPS, "--precision", "fp64", "train.eval_every_steps=3"]
        boxwright(*command(data, tmp_path / f"fp64-{ranks}", *exact))
    one, two = (read_events(tmp_path / f"fp32-{ranks}", "train")[0]["losses"] for ranks in (1, 2))
    assert two == pytest.approx(one, abs=1e-4)
    assert largest_difference(tmp_path / "fp64-1", tmp_path / "fp64-2") < 1e-8
    one, two = (read_events(tmp_path / f"fp64-{ranks}", "eval")[0]["loss"] for ranks in (1, 2))
    assert two == pytest.approx(one, rel=1e-6)


def test_the_tuned_kernels_share_their_gradients_too(data, tmp_path):
    flags = ["--model", "dense_resnet18", *PLAIN_STEPS, "--precision", "fp32", "--threads", 1]
    for ranks in (1, 2):
        boxwright(*command(data, tmp_path / str(ranks), *flags, "--ranks", ranks, steps=1))
    one, two = weights(tmp_path / "1"), weights(tmp_path / "2")
    gradients = [name for name in one if name.startswith("optimizer.momentum")]
    error = sum((one[name] - two[name]).square().sum() for name in gradients)
    assert error < 1e-4 * sum(one[name].square().sum() for name in gradients)


def test_uneven_shares_and_ranks_without_objects_change_nothing(data, colours, tmp_path):
    for name, images in (("boxes", data), ("labels", colours)):
        flags = [*PLAIN_STEPS, "--precision", "fp64", "--threads", 1]
        flags += ["augment.mosaic=0"] if name == "boxes" else []
        for ranks in (1, 3):
            boxwright(*command(images, tmp_path / f"{name}{ranks}", *flags, "--ranks", ranks))
        assert largest_difference(tmp_path / f"{name}1", tmp_path / f"{name}3") < 1e-8


def test_evaluation_counts_each_image_once(detector, shapes, tmp_path):
    odd = tmp_path / "odd"
    shutil.copytree(shapes, odd)
    for image in sorted(odd.glob("val*/images/*.jpg"))[13:]:
        image.unlink()
        (image.parents[1] / "labels" / f"{image.stem}.txt").unlink()
    alone = figures(detector, odd, "--device", "cpu")
    assert alone["AP50"] > 0.3
    for ranks in (2, 5):
        assert figures(detector, odd, "--device", "cpu", "--ranks", ranks) == alone


def test_masks_survive_the_way_between_ranks(data, tmp_path):
    more = [*MODELS["mask_rcnn"], "model.min_score=0", "--lr", 0.004, "--ranks", 2]
    boxwright(*command(data, tmp_path, *more, "train.eval_every_steps=60", steps=60))
    alone = figures(tmp_path, "--device", "cpu")
    assert alone["mask"]["AR100"] > 0
    assert json.loads((tmp_path / "summary.json").read_text())["best"] == alone


@pytest.mark.parametrize("sync", ["true", "false"])
def test_a_stopped_job_resumes_exactly(sync, data, tmp_path):
    def job(run):
        return command(data, tmp_path / run, "--ranks", 2, f"train.sync_norm={sync}", steps=120)

    boxwright(*job("unbroken"))
    process = start(job("stopped"))
    wait_until(lambda: len(checkpoints(tmp_path / "stopped")) > 1, process)
    process.terminate()
    assert process.communicate()[1].count("Stopped at step") == 1
    assert process.returncode == 1
    assert "Resuming from step" in boxwright(*job("stopped")).stderr
    assert largest_difference(tmp_path / "unbroken", tmp_path / "stopped") == 0


def test_a_run_resumes_on_another_number_of_ranks(data, tmp_path):
    flags = [data, "--steps", 4, *NARROW, *PLAIN_STEPS, "--precision", "fp64", "--threads", 1]
    flags += ["train.eval_every_steps=2"]
    assert (
        "of 12 images" in boxwright("train", *flags, "--out", tmp_path / "a", "--ranks", 3).stderr
    )
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    checkpoints(tmp_path / "b")[-1].unlink()
    notes = boxwright("train", *flags, "--out", tmp_path / "b", "--ranks", 2).stderr
    assert "Resuming from step 2" in notes and "ranks: was 3, is 2" in notes
    assert largest_difference(tmp_path / "a", tmp_path / "b") < 1e-8


def test_only_the_first_rank_writes(data, tmp_path):
    """Each rank has a folder of its own, as on machines that share none."""
    for steps in (2, 4):
        program = [PROGRAMS / "boxwright", *command(data, "run", steps=steps)]
        for name in "ab":
            (tmp_path / name).mkdir(exist_ok=True)
        first, second = (["-np", 1, "--wdir", tmp_path / name, *program] for name in "ab")
        result = subprocess.run(mpirun(*first, ":", *second), capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
    assert result.stderr.count("Resuming from step 2") == result.stdout.count("AP50 ") // 2 == 1
    assert list((tmp_path / "b").iterdir()) == []


@pytest.mark.parametrize(
    ("blow", "message"),
    [(signal.SIGKILL, "A rank died"), (signal.SIGSTOP, "has not answered for 3 seconds")],
)
def test_the_job_ends_when_a_rank_does(blow, message, data, tmp_path):
    process = start(command(data, tmp_path, "--ranks", 2, "runtime.timeout=3", steps=100_000))
    wait_until((tmp_path / "metrics.jsonl").exists, process)
    os.kill(rank_processes(tmp_path)[1], blow)
    assert message in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert rank_processes(tmp_path) == []


def test_a_mistake_is_reported_once(data, tmp_path):
    assert refusal(*command(data, tmp_path, "--ranks", 2, "train.sed=1")).count("train.seed") == 1
    assert "Raise --batch" in refusal(*command(data, tmp_path, "--ranks", 3, batch=2))
    write(tmp_path / "config.yaml", "")
    assert refusal(*command(data, tmp_path, "--ranks", 2)).count("already exists") == 1


def test_ranks_with_other_data_are_refused(data, tmp_path):
    for name in "ab":
        shutil.copytree(data, tmp_path / name / "data")
    write_noise(tmp_path / "b/data/train/images/00001.jpg", 0)
    program = [PROGRAMS / "boxwright", *command("data", "run")]
    first, second = (["-np", 1, "--wdir", tmp_path / name, *program] for name in "ab")
    result = subprocess.run(mpirun(*first, ":", *second), capture_output=True, text=True)
    assert result.returncode == 2
    assert "Rank 1 of 2" in result.stderr and "differs from the first rank's" in result.stderr


def test_a_launcher_without_mpi_is_refused(data, tmp_path):
    slurm = {"SLURM_STEP_NUM_TASKS": "4"}
    assert "--mpi=pmix" in refusal(*command(data, tmp_path), env=slurm)
    boxwright(*command(data, tmp_path), env={"SLURM_NTASKS": "4", "SLURM_PROCID": "0"})


@pytest.fixture
def two_hosts(tmp_path):
    """Network namespaces joined by a cable, and the start of a command that runs a rank in each."""
    names = [f"boxwright-{os.getpid()}-{number}" for number in (1, 2)]

    def ip(*words, check=True):
        return subprocess.run(["ip", *words], check=check, capture_output=True).returncode

    if not shutil.which("ip") or ip("netns", "add", names[0], check=False) != 0:
        pytest.skip("network namespaces need root and iproute2")
    try:
        ip("netns", "add", names[1])
        ip(
            "-n",
            names[0],
            "link",
            "add",
            "cable",
            "type",
            "veth",
            "peer",
            "cable",
            "netns",
            names[1],
        )
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"10.99.0.{number}/24", "dev", "cable")
            ip("-n", name, "link", "set", "cable", "up")
            ip("-n", name, "link", "set", "lo", "up")
        # In place of ssh: the rest of its arguments run in the second namespace, as another host.
        enter = f'ip netns exec {names[1]} unshare --uts sh -c "hostname second; $*"'
        agent = write(tmp_path / "agent", f"#!/bin/sh\nshift\nexec {enter}\n")
        agent.chmod(0o755)
        options = ["--prtemca", "plm_ssh_agent", agent, "--mca", "pml", "ob1"]
        options += ["--mca", "btl", "tcp,self", "--bind-to", "none"]
        hosts = ["--host", "10.99.0.1,10.99.0.2", "-np", 2]
        yield ["ip", "netns", "exec", names[0], *mpirun(*options, *hosts, PROGRAMS / "boxwright")]
    finally:
        for name in names:
            ip("netns", "delete", name, check=False)


def test_a_job_across_a_network_is_killed_and_ends_the_same(two_hosts, data, tmp_path):
    def job(run):
        words = command(data, tmp_path / run, "--threads", 1, "checkpoint.every_steps=7", steps=80)
        return subprocess.Popen([*two_hosts, *map(str, words)], stderr=subprocess.PIPE, text=True)

    unbroken = job("unbroken")
    assert "in each of 2 ranks" in unbroken.communicate(timeout=300)[1]
    assert unbroken.returncode == 0
    run = tmp_path / "killed"
    for victim in (1, 0):
        earlier = checkpoints(run)[-1:] or [run / "checkpoints/step-00000000.safetensors"]
        process = job("killed")
        wait_until(lambda earlier=earlier: checkpoints(run)[-1:] > earlier, process)
        ranks = rank_processes(run)
        assert len({Path(f"/proc/{rank}/ns/net").readlink() for rank in ranks}) == 2
        os.kill(ranks[victim], signal.SIGKILL)
        process.communicate(timeout=60)
        assert process.returncode != 0
        while rank_processes(run):
            time.sleep(0.05)
    assert "Resuming from step" in job("killed").communicate(timeout=300)[1]
    assert checkpoints(run)[-1].name == "step-00000080.safetensors"
    assert largest_difference(tmp_path / "unbroken", run) == 0
