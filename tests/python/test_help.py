import re
import shlex
import subprocess

import pytest
from support import PROGRAMS, boxwright, write

COMMANDS = ["train", "eval", "predict", "export", "data check", "data convert", "config"]


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    return write(tmp_path_factory.mktemp("shell") / "script", boxwright("completion").stdout)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("e", ["eval", "export"]),
        ("--v", ["--version"]),
        ("data c", ["check", "convert"]),
        ("data convert pets --o", ["--out"]),
        ("train pets --ep", ["--epochs"]),
        ("export run --ep", []),
        ("bench --model dfine_", ["dfine_n", "dfine_s", "dfine_m", "dfine_resnet18"]),
        ("train ", []),
    ],
)
def test_bash_completes_commands_flags_and_models(line, expected, script):
    words = ["boxwright", *line.split(" ")]
    typed = f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}"
    commands = f'source {script}; {typed}; _boxwright; echo "${{COMPREPLY[@]}}"'
    assert subprocess.check_output(["bash", "-c", commands], text=True).split() == expected


@pytest.mark.parametrize("command", COMMANDS)
def test_examples_lack_nothing_but_their_files(command, tmp_path):
    examples = re.findall(r"^  boxwright (.+)", boxwright(*command.split(), "--help").stdout, re.M)
    assert examples
    for example in examples:
        assert example.startswith(command)
        line = f"{PROGRAMS / 'boxwright'} {example}"
        result = subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, text=True)
        files = [word.rstrip("/") for word in example.split() if re.search(r"/|\.\w+$", word)]
        assert result.returncode == 0 or any(file in result.stderr for file in files), result.stderr
