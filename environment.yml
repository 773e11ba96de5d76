# The compiler and libraries that build Boxwright. `make` installs them into .envs/build.
name: boxwright
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=15
  - cmake=4
  - ninja=1
  - ccache=4
  - libtorch 2.14.1.* cpu*
  - libopencv=5.0
  - ffmpeg
  - libonnx=1.22
  - libprotobuf=7
  - onnxruntime-cpp 1.24.* *cpu
  - openmpi=5
  - libhwy=1.4
  - gperftools=2.18
  - yaml-cpp=0.8
  - simdjson=4
  - nlohmann_json=3.12
  - pugixml=1.15
  - libcurl=8
  - libarchive 3.8.* lgpl*
  - openssl=3
  - xxhash=0.8
  - libutf8proc=2
  - cli11=2
  - gtest=1.17
  - rapidcheck=2023.4
