# rattler-build build --recipe packaging/recipe.yaml --channel conda-forge
package:
  name: boxwright
  version: 0.1.0

source:
  path: ..

build:
  script:
    - cmake -S . -B build -G Ninja ${CMAKE_ARGS} -DCMAKE_INSTALL_PREFIX=$PREFIX -DCMAKE_PREFIX_PATH=$PREFIX -DBOXWRIGHT_TESTS=OFF
    - cmake --build build --parallel $CPU_COUNT
    - cmake --install build

requirements:
  build:
    - gxx_linux-64 15.*
    - sysroot_linux-64 2.28.*
    - cmake 4.*
    - ninja 1.*
  host:
    - libtorch 2.14.1.* cpu*
    - libopencv 5.0.*
    - ffmpeg
    - libonnx 1.22.*
    - libabseil
    - libprotobuf 7.*
    - onnxruntime-cpp 1.24.* *cpu
    - openmpi 5.*
    - libhwy 1.4.*
    - gperftools 2.18.*
    - yaml-cpp 0.8.*
    - simdjson 4.*
    - nlohmann_json 3.12.*
    - pugixml 1.15.*
    - libcurl 8.*
    - libarchive 3.8.*
    - openssl 3.*
    - xxhash 0.8.*
    - libutf8proc 2.*
    - cli11 2.*
  run:
    - ffmpeg
    - ${{ pin_compatible("gperftools", upper_bound="x.x") }}
    - ${{ pin_compatible("libonnx", upper_bound="x.x") }}
    - ${{ pin_compatible("onnxruntime-cpp", upper_bound="x.x") }}

tests:
  - script:
      - boxwright data generate --out shapes --images 20
      - boxwright train shapes --out run --weights none --size 64 --steps 5
      - boxwright predict run shapes/test --json
      - boxwright export run --out model.onnx

about:
  summary: Trains, evaluates and exports object detectors, instance segmenters and image classifiers
  license: Apache-2.0
  license_file: LICENSE
