"""Packs the CUDA build's programs, with its tests and peers, as build/gpu-check.tar.xz.

--rehearse instead unpacks that file elsewhere, and runs it on the CPU.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = ROOT / ".envs/cuda"
PYTHON = ENVIRONMENT / "bin/python"
BUNDLE = ROOT / "build/gpu-check.tar.xz"
MOST_BYTES = 60_000_000
SOURCES = [
    *("pyproject.toml", "tools/cuda/check.py", "bench/harness.py", "bench/gpu_cases.py"),
    *("bench/peers/pytorch_steps.py", "bench/peers/dense_detector.py"),
    *("tests/python/conftest.py", "tests/python/support.py", "tests/python/test_gpu.py"),
]
# Unicode's tables and AV1's encoders. Other libraries link them, but no check calls them.
UNUSED_LIBRARIES = ["libicudata", "libaom", "libSvtAv1Enc", "librav1e"]
LIBRARY_FOLDERS = [
    "build/lib",
    "lib",
    "wheels/torch/lib",
    "wheels/nvidia/cu13/lib",
    "wheels/nvidia/nccl/lib",
]


def run(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def tool(name: str) -> Path:
    return next(ENVIRONMENT.glob(f"bin/*-conda-linux-gnu-{name}"))


def libraries_of(program: Path) -> set[Path]:
    """Those that come from neither the system nor a wheel."""
    found = {Path(name) for name in re.findall(r"=> (/\S+)", run("ldd", program))}
    return {
        file
        for file in found
        if file.resolve().is_relative_to(ENVIRONMENT.resolve())
        and "site-packages" not in file.resolve().parts
    }


def copy_stripped(file: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    run(tool("strip"), "--strip-unneeded", file, "-o", folder / file.name)
    return folder / file.name


def hollow_out(library: Path) -> None:
    """Keeps only its names, so that what links it still loads."""
    names = run(tool("nm"), "--dynamic", "--defined-only", "--just-symbols", library).split()
    source = "".join(f"const char {name}[64];" for name in names if not name.startswith("_"))
    command = [str(tool("gcc")), "-shared", "-xc", "-", "-o", str(library)]
    subprocess.run(command, input=source, text=True, check=True)


def pack(top: Path) -> None:
    for name in SOURCES:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, top / name)
    programs = [ROOT / "build/cuda/bin" / name for name in ("boxwright", "unit_tests")]
    own_libraries = list(ROOT.glob("build/cuda/lib/*.so"))
    search_path = ":".join(f"$ORIGIN/../../{folder}" for folder in LIBRARY_FOLDERS)
    for file in programs + own_libraries:
        copy = copy_stripped(file, top / "build" / file.parent.name)
        run(ENVIRONMENT / "bin/patchelf", "--force-rpath", "--set-rpath", search_path, copy)
    for library in set().union(*map(libraries_of, programs + own_libraries)):
        copy_stripped(library, top / "lib")
        for alias in library.parent.glob("*.so.?"):  # ldd shows a file under only one of its names.
            if alias.name != library.name and alias.samefile(library):
                (top / "lib" / alias.name).symlink_to(library.name)
    for name in UNUSED_LIBRARIES:
        hollow_out(next(top.glob(f"lib/{name}.so.*")))
    (top / "build/.for-cuda").touch()
    pins = (ROOT / "tools/cuda/requirements.txt").read_text()
    (top / "torch-version").write_text(re.findall(r"^torch==(.+)", pins, re.MULTILINE)[0])
    flags = ["--quiet", "--root-user-action=ignore", "--no-deps", "--no-compile"]
    packages = ROOT / "tools/cuda/bundle-requirements.txt"
    run(PYTHON, "-m", "pip", "install", *flags, "--target", top / "site", "-r", packages)
    run(
        "tar",
        "-cf",
        BUNDLE,
        "--use-compress-program=xz -T0 --x86 --lzma2",
        "-C",
        top.parent,
        top.name,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    with tempfile.TemporaryDirectory() as name:
        top = Path(name) / "gpu-check"
        if parser.parse_args().rehearse:
            run("tar", "-xf", BUNDLE, "-C", name)
            return subprocess.call([PYTHON, top / "tools/cuda/check.py", "--rehearse"], cwd=name)
        pack(top)
    size = BUNDLE.stat().st_size
    print(f"{BUNDLE}: {size / 1e6:.1f} MB, of at most {MOST_BYTES / 1e6:.0f}")
    return 0 if size < MOST_BYTES else 1


if __name__ == "__main__":
    sys.exit(main())
