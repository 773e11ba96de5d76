# Every target installs what it needs under .envs/, without root. See docs/development.md.
BUILD_ENV := $(CURDIR)/.envs/build
CHECK_ENV := $(CURDIR)/.envs/check
BOXWRIGHT := build/bin/boxwright
DEMO := build/demo

export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
ifdef BOXWRIGHT_TEST_DATA
override BOXWRIGHT_TEST_DATA := $(abspath $(BOXWRIGHT_TEST_DATA))
export BOXWRIGHT_TEST_DATA
endif

.PHONY: all demo test test-programs lint format check-all bench clean
.NOTPARALLEL:

all: build/build.ninja
	@$(BUILD_ENV)/bin/ninja -C build -j $$(nproc) boxwright

demo: all
	rm -rf $(DEMO)
	$(BOXWRIGHT) data generate --out $(DEMO)/shapes
	$(BOXWRIGHT) train $(DEMO)/shapes --out $(DEMO)/run --weights none --size 128 --epochs 16
	$(BOXWRIGHT) eval $(DEMO)/run --split test
	$(BOXWRIGHT) predict $(DEMO)/run $(DEMO)/shapes/test --out $(DEMO)/predictions > /dev/null
	$(BOXWRIGHT) export $(DEMO)/run --out $(DEMO)/model.onnx

test-programs: build/build.ninja
	@$(BUILD_ENV)/bin/ninja -C build -j $$(nproc)

test: test-programs $(CHECK_ENV)/.ready
	build/bin/unit_tests --gtest_brief=1
	$(CHECK_ENV)/bin/python -m pytest $(PYTEST_FLAGS)

# LINT_BASE=REVISION limits clang-tidy to what changed since then, and what includes it.
lint: test-programs $(CHECK_ENV)/.ready
	PATH="$(CHECK_ENV)/bin:$(BUILD_ENV)/bin:$$PATH" python tools/lint.py $(LINT_BASE)

format: $(CHECK_ENV)/.ready
	find src tests -name '*.cpp' -o -name '*.h' | xargs $(CHECK_ENV)/bin/clang-format -i
	$(CHECK_ENV)/bin/ruff format --quiet

check-all:
	$(MAKE) lint test demo LINT_BASE= PYTEST_FLAGS='-m ""'

bench: all $(CHECK_ENV)/.ready
	$(CHECK_ENV)/bin/python bench/compare.py $(BENCH_FLAGS)

clean:
	rm -rf build

build/build.ninja: $(BUILD_ENV)/.ready
	PATH="$(BUILD_ENV)/bin:$$PATH" cmake -S . -B build -G Ninja --log-level=ERROR \
	  -DCMAKE_C_COMPILER=$$(echo $(BUILD_ENV)/bin/*-conda-linux-gnu-gcc) \
	  -DCMAKE_CXX_COMPILER=$$(echo $(BUILD_ENV)/bin/*-conda-linux-gnu-g++) \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=$(BUILD_ENV)/bin/ccache \
	  -DCMAKE_PREFIX_PATH=$(BUILD_ENV) -DBOXWRIGHT_WERROR=ON
	touch $@

$(BUILD_ENV)/.ready: environment.yml
	tools/create-environment $< $(BUILD_ENV)
	touch $@

$(CHECK_ENV)/.ready: tests/environment.yml tests/requirements.txt
	tools/create-environment $< $(CHECK_ENV)
	$(CHECK_ENV)/bin/python -m pip install --quiet --root-user-action ignore -r tests/requirements.txt
	touch $@
