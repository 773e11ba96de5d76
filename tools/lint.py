"""Usage: lint.py [REVISION]. Runs the linters, after a build.

Given a revision, clang-tidy reads only the sources that changed since then or include what did.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LINT_SETTINGS = {ROOT / ".clang-tidy", ROOT / "tools/lint.py"}
NVIDIA = Path(sysconfig.get_path("purelib")) / "nvidia"
# With these, the CPU's LibTorch serves to compile the sources that only the CUDA build has.
CUDA_HEADERS = [
    *(f"-isystem{NVIDIA / name}" for name in ("cu13/include", "cu13/include/cccl", "nccl/include")),
    "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE",
]


def cpp_files() -> list[Path]:
    files = [file for folder in ("src", "tests", "examples") for file in (ROOT / folder).rglob("*")]
    return sorted(file for file in files if file.suffix in (".cpp", ".cu", ".h"))


def changed_since(revision: str) -> set[Path]:
    listings = (["diff", "--name-only", revision], ["ls-files", "--others", "--exclude-standard"])
    return {
        ROOT / name
        for listing in listings
        for name in subprocess.check_output(["git", *listing], cwd=ROOT, text=True).splitlines()
    }


def with_includers(changed: set[Path]) -> set[Path]:
    includes = {
        file: {
            folder / name
            for name in re.findall(r'#include "(.+)"', file.read_text())
            for folder in (ROOT / "src", file.parent)
        }
        for file in cpp_files()
    }
    while more := {file for file, named in includes.items() if named & changed} - changed:
        changed = changed | more
    return changed


def flags_for_clang(command: str) -> list[str]:
    """The build's flags, less GCC's precompiled header and with GCC's own standard library."""
    without_header = re.sub(r"-Winvalid-pch|-include \S+cmake_pch\S+|-o \S+ -c \S+", "", command)
    compiler, *flags = shlex.split(without_header)

    def ask(option: str) -> str:
        return subprocess.check_output([compiler, option], text=True).strip()

    library = Path(ask("-print-libgcc-file-name")).parent
    return [*flags, f"--gcc-install-dir={library}", f"--sysroot={ask('-print-sysroot')}"]


def compile_commands() -> dict[Path, str]:
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    commands: dict[Path, str] = {}
    for entry in entries:
        file = Path(entry["file"])
        batch = (
            re.findall(r'#include "(.+)"', file.read_text()) if "Unity" in file.parts else [file]
        )
        commands |= {Path(source): entry["command"] for source in batch}
    return commands


def compile_for_gpu(kernels: list[Path]) -> bool:
    print(f"nvcc: {len(kernels)} sources", flush=True)
    compiler, *flags = shlex.split(compile_commands()[ROOT / "src/ops/nms.cpp"])
    folders = [folder for flag, folder in pairwise(flags) if flag == "-isystem"]
    command = [
        *(str(NVIDIA / "cu13/bin/nvcc"), "-ccbin", compiler, "-std=c++20", "-arch=sm_90"),
        *("--expt-relaxed-constexpr", "--Werror=all-warnings", f"-I{ROOT / 'src'}"),
        *(f"-isystem={folder}" for folder in folders),
        *("-c", "-o", os.devnull),
    ]
    return all(subprocess.call([*command, kernel]) == 0 for kernel in kernels)


def tidy(sources: list[Path]) -> bool:
    commands = {file: line for file, line in compile_commands().items() if "/nvcc " not in line}

    def check(source: Path) -> bool:
        # A source that this build leaves out takes the flags of the nearest one.
        built = max(commands, key=lambda file: len(os.path.commonpath([file, source])))
        if source.is_relative_to(ROOT / "examples"):
            built = ROOT / "tests/network_probe.cpp"
        flags = [*flags_for_clang(commands[built]), *CUDA_HEADERS, "-x", "c++"]
        flags.append("-Wno-c2y-extensions")  # LibTorch's macros use __COUNTER__.
        command = ["clang-tidy", "--quiet", str(source), "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
        return result.returncode == 0

    print(f"clang-tidy: {len(sources)} sources", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check, sources)))


def main() -> int:
    sources = [file for file in cpp_files() if file.suffix != ".h"]
    if len(sys.argv) > 1 and not (changed := changed_since(sys.argv[1])) & LINT_SETTINGS:
        sources = sorted(set(sources) & with_includers(changed))
    quick_checks = [
        ["clang-format", "--dry-run", "--Werror", *map(str, cpp_files())],
        ["ruff", "check", "--quiet"],
        ["ruff", "format", "--check", "--quiet"],
        ["mypy", "--no-error-summary"],
    ]
    passed = [subprocess.run(command, cwd=ROOT).returncode == 0 for command in quick_checks]
    kernels = [file for file in cpp_files() if file.suffix == ".cu"]
    return 0 if all(passed) and compile_for_gpu(kernels) and tidy(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
