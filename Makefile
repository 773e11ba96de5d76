# Every target installs what it needs under .envs/, without root. See docs/development.md.
# DEVICE=cuda or DEVICE=cpu overrides the choice.
DEVICE := $(shell nvidia-smi --list-gpus > /dev/null 2>&1 && echo cuda || echo cpu)
BUILD := build
PREFIX ?= ~/.local
# Not every shell expands a tilde there.
INSTALLED = $(DESTDIR)$(or $(patsubst ~/%,$(HOME)/%,$(PREFIX)),$(error PREFIX is empty. Name a folder))
CPU_ENV := $(CURDIR)/.envs/build
CUDA_ENV := $(CURDIR)/.envs/cuda
CHECK_ENV := $(CURDIR)/.envs/check
LITERT_ENV := $(CURDIR)/.envs/litert
BOXWRIGHT := $(BUILD)/bin/boxwright
CONFIGURED := $(BUILD)/.for-$(DEVICE)
DEMO := $(BUILD)/demo

ifeq ($(DEVICE),cuda)
BUILD_ENV := $(CUDA_ENV)
DEVICE_FLAGS := -DBOXWRIGHT_CUDA=ON -DTorch_ROOT=$(CUDA_ENV)/torch -DNCCL_ROOT=$(CUDA_ENV)/nccl \
  -DCUDA_TOOLKIT_ROOT_DIR=$(CUDA_ENV)/cuda -DCMAKE_CUDA_COMPILER=$(CUDA_ENV)/cuda/bin/nvcc \
  -DCMAKE_CUDA_HOST_COMPILER=$$(echo $(CUDA_ENV)/bin/*-conda-linux-gnu-g++)
else ifeq ($(DEVICE),cpu)
BUILD_ENV := $(CPU_ENV)
else
$(error DEVICE is $(DEVICE), but must be cpu or cuda)
endif

export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
ifdef BOXWRIGHT_TEST_DATA
override BOXWRIGHT_TEST_DATA := $(abspath $(BOXWRIGHT_TEST_DATA))
export BOXWRIGHT_TEST_DATA
endif

.PHONY: all demo install archive test test-programs lint format check-all bench gpu-bundle clean
.NOTPARALLEL:

all: $(CONFIGURED)
	@$(BUILD_ENV)/bin/ninja -C $(BUILD) -j $$(nproc) boxwright

demo: all
	rm -rf $(DEMO)
	$(BOXWRIGHT) data generate --out $(DEMO)/shapes
	$(BOXWRIGHT) train $(DEMO)/shapes --out $(DEMO)/run --weights none --size 128 --epochs 16
	$(BOXWRIGHT) eval $(DEMO)/run --split test
	$(BOXWRIGHT) predict $(DEMO)/run $(DEMO)/shapes/test --out $(DEMO)/predictions > /dev/null
	$(BOXWRIGHT) export $(DEMO)/run --out $(DEMO)/model.onnx

install: all
	DESTDIR= CMAKE_INSTALL_ALWAYS=1 $(BUILD_ENV)/bin/cmake --install $(BUILD) --prefix "$(INSTALLED)" > /dev/null
	packaging/add-dependencies $(BUILD_ENV) "$(INSTALLED)"
	@echo "Installed $(INSTALLED)/bin/boxwright"

archive:
	rm -rf $(BUILD)/archive
	$(MAKE) install DESTDIR= PREFIX="$(abspath $(BUILD))/archive/boxwright"
	tar -C $(BUILD)/archive --owner=0 --group=0 -czf $(BUILD)/boxwright-linux-$$(uname -m).tar.gz boxwright
	rm -rf $(BUILD)/archive

test-programs: $(CONFIGURED)
	@$(BUILD_ENV)/bin/ninja -C $(BUILD) -j $$(nproc)

test: test-programs $(CHECK_ENV)/.ready
	$(BUILD)/bin/unit_tests --gtest_brief=1
	$(CHECK_ENV)/bin/python -m pytest $(PYTEST_FLAGS)

# LINT_BASE=REVISION limits clang-tidy to what changed since then, and what includes it.
lint: test-programs $(CHECK_ENV)/.ready
	PATH="$(CHECK_ENV)/bin:$(BUILD_ENV)/bin:$$PATH" python tools/lint.py $(LINT_BASE)

format: $(CHECK_ENV)/.ready
	find src tests examples -name '*.cpp' -o -name '*.cu' -o -name '*.h' | xargs $(CHECK_ENV)/bin/clang-format -i
	$(CHECK_ENV)/bin/ruff format --quiet

check-all: $(LITERT_ENV)/.ready
	$(MAKE) lint test demo LINT_BASE= PYTEST_FLAGS='-m ""'
	$(MAKE) gpu-bundle
	$(CHECK_ENV)/bin/python tools/cuda/bundle.py --rehearse

# One file that runs the GPU's tests and benchmarks on a machine with only PyTorch's wheel.
gpu-bundle: $(CHECK_ENV)/.ready
	$(MAKE) test-programs DEVICE=cuda BUILD=build/cuda
	$(CHECK_ENV)/bin/python tools/cuda/bundle.py

bench: all $(CHECK_ENV)/.ready
	$(CHECK_ENV)/bin/python bench/compare.py $(BENCH_FLAGS)

clean:
	rm -rf build

$(CONFIGURED): $(BUILD_ENV)/.ready
	rm -f $(BUILD)/.for-*
	PATH="$(BUILD_ENV)/bin:$$PATH" cmake --fresh -S . -B $(BUILD) -G Ninja --log-level=ERROR \
	  -DCMAKE_C_COMPILER=$$(echo $(BUILD_ENV)/bin/*-conda-linux-gnu-gcc) \
	  -DCMAKE_CXX_COMPILER=$$(echo $(BUILD_ENV)/bin/*-conda-linux-gnu-g++) \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=$(BUILD_ENV)/bin/ccache \
	  -DCMAKE_PREFIX_PATH=$(BUILD_ENV) -DBOXWRIGHT_WERROR=ON $(DEVICE_FLAGS)
	touch $@

$(CPU_ENV)/.ready: environment.yml
	tools/create-environment $< $(CPU_ENV)
	touch $@

$(CUDA_ENV)/.ready: environment.yml tools/cuda/requirements.txt tools/cuda/create-environment
	tools/cuda/create-environment $(CUDA_ENV)
	touch $@

$(CHECK_ENV)/.ready: tests/environment.yml tests/requirements.txt
	tools/create-environment $< $(CHECK_ENV)
	$(CHECK_ENV)/bin/python -m pip install --quiet --root-user-action ignore -r tests/requirements.txt
	touch $@

# The converter pins its own NumPy and ONNX.
$(LITERT_ENV)/.ready: $(CHECK_ENV)/.ready
	$(CHECK_ENV)/bin/python -m venv --clear $(LITERT_ENV)
	$(LITERT_ENV)/bin/python -m pip install --quiet onnx2tf==2.6.9
	touch $@
