# Outside references and linters. `make test` installs them into .envs/check.
name: boxwright-check
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch 2.13.* cpu*
  - torchvision 0.28.* cpu*
  - timm=1.0.27
  - safetensors
  - onnxruntime 1.24.* *cpu
  - pycocotools=2.0.11
  - pip
  - pillow
  - pyyaml
  - types-pyyaml
  - pytest=9
  - ruff=0.16
  - mypy=1.20
  - clang-tools=22
  - clang-22
