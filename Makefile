# A thin front for the CMake presets.

PROGRAM_PACKAGES := g++ cmake ninja-build pkgconf libblis-serial-dev libboost-context-dev libcli11-dev \
  libdlpack-dev libfmt-dev librandom123-dev libxxhash-dev libzip-dev nlohmann-json3-dev rapidjson-dev
PACKAGES := $(PROGRAM_PACKAGES) catch2 help2man libdnnl-dev liblz4-dev libzstd-dev
LINTERS := clang-format clang-tidy-22 git shellcheck
SYSTEM_TOOLS := chromium chromium-driver fish git libgtest-dev munge slurm-client slurmctld slurmd zsh
JOBS ?= $(shell nproc)
TOOL := build/consistency-check
PEERS := build/peers
PYTHON := PYTHONPATH=python $(PEERS)/bin/python
CUDA_PYTHON := build/cuda-python
REPORTS := configs/reports
FUZZ_SECONDS ?= 600

.PHONY: all configure environments everything demo demo-program test test-current quick test-sanitize test-races test-ptx test-peers test-system package fuzz lint format docs fixtures bench gpu-bundle clean
.NOTPARALLEL:

all: configure
	cmake --build --preset release -j $(JOBS) --target consistency_product

configure:
	@.ci/install $(PACKAGES)
	@test -f build/build.ninja || cmake --preset release $(CMAKE_OPTIONS)

# All that the other targets would install or download as they go.
environments: $(PEERS)/ready build/wheel-tools/ready build/mxnet/ready $(if $(shell command -v nvcc),$(CUDA_PYTHON)/ready)
	@.ci/install $(LINTERS) $(SYSTEM_TOOLS) dpkg-dev time

everything: configure
	cmake --build --preset release -j $(JOBS)

# The whole program takes minutes to build, so the demo has one of its own unless that is there.
demo: DEMO := $(or $(wildcard $(TOOL)),build/demo/consistency-check)
demo: $(if $(wildcard $(TOOL)),all,demo-program)
	@printf '\n=== A seed that passes ===\n'
	$(DEMO) $(REPORTS)/deform_conv_1969284661.json --seed 1
	@printf '\n=== The seed of the bug report, which must fail ===\n'
	$(DEMO) $(REPORTS)/deform_conv_1969284661.json; test $$? = 1
	@printf '\n=== The same seed under the derived tolerance ===\n'
	$(DEMO) $(REPORTS)/deform_conv_1969284661.json --tolerance derived

demo-program:
	@.ci/install $(PROGRAM_PACKAGES)
	@test -f build/demo/build.ninja || cmake --preset demo
	cmake --build --preset demo -j $(JOBS)

test: everything
	ctest --preset release -j $(JOBS)

quick: configure
	@test -f build/quick/build.ninja || cmake --preset quick
	cmake --build --preset quick -j $(JOBS)
	ctest --preset quick -j $(JOBS) -R '$(or $(TESTS),.)'

# With the newest compiler and libraries, from conda-forge. COMPILER may be clang, and PRESET sanitize.
test-current:
	.ci/current $(or $(COMPILER),gcc) $(or $(PRESET),quick) '$(or $(TESTS),.)'

test-sanitize: configure
	cmake --preset sanitize
	cmake --build --preset sanitize -j $(JOBS) --target tests
	ctest --preset sanitize -j $(JOBS)

test-races: configure
	cmake --build --preset release -j $(JOBS) --target watched-check
	build/tests/watched/watched-check configs/operators --seed 0 --context cuda-sim:f32 --context cuda-sim:f16 > build/races.txt

# Needs nvcc.
test-ptx: all $(CUDA_PYTHON)/ready
	cmake --build --preset release -j $(JOBS) --target ptx-check
	$(TOOL) simulate -- build/tests/watched/ptx-check configs/operators --seed 0 --context cuda:f32 --context cuda:bf16 > build/ptx.txt
	PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=$(CURDIR)/build/pycache \
	  $(CUDA_PYTHON)/bin/python -m pytest -q -p no:cacheprovider tests/simulated

test-peers: everything $(PEERS)/ready build/mxnet/ready
	@.ci/install time
	$(PYTHON) -m pytest -q -p no:cacheprovider -n $(JOBS) tests/python
	$(PYTHON) tests/peers/false_alarms.py $(TOOL) --problems 32 --size 2
	$(PYTHON) tests/peers/planted_faults.py $(TOOL) --seeds 2 --target 0.95
	$(PYTHON) tests/peers/whole_tensors.py $(TOOL) --seeds 2
	$(PYTHON) tests/peers/quantized.py $(TOOL) --rows 32
	$(PYTHON) tests/peers/opinfo.py $(TOOL) --every 5 --samples 1

fuzz: configure
	@.ci/install clang-14 libclang-rt-14-dev libomp-14-dev
	cmake --preset fuzz
	cmake --build --preset fuzz -j $(JOBS)
	tests/fuzz/run build/fuzz $(FUZZ_SECONDS) $(FUZZERS)

# With a browser, a cluster and the packages.
test-system: everything package $(PEERS)/ready
	@.ci/install $(SYSTEM_TOOLS)
	$(PYTHON) -m pytest -q -p no:cacheprovider -n $(JOBS) tests/system

package: all build/wheel-tools/ready
	@.ci/install dpkg-dev
	packaging/assemble build build/packages build/wheel-tools

lint: configure $(PEERS)/ready
	@.ci/install $(LINTERS)
	.ci/lint $(PEERS)/bin

format: $(PEERS)/ready
	git ls-files '*.cpp' '*.hpp' '*.cu' '*.cuh' '*.h' '*.c' | xargs clang-format -i
	$(PEERS)/bin/ruff format .

# The table of operators.
docs: all
	$(TOOL) ops --format markdown > build/operators.md
	sed -i -e '/^| operator | inputs |/,/^$$/{/^|/d}' -e '/^<!-- make docs/r build/operators.md' docs/operators.md

fixtures: $(PEERS)/ready
	$(PYTHON) tests/peers/make_fixtures.py

bench: everything $(PEERS)/ready $(CUDA_PYTHON)/ready
	@.ci/install time
	cmake --build --preset release -j $(JOBS) --target measured_tensor_cores quiet tensor_cores tightness
	$(PYTHON) -m pip install -q --root-user-action ignore transformers
	tests/bench/run $(BENCHMARKS)

gpu-bundle: all
	cuda/bundle/assemble $(TOOL) build/gpu-bundle

clean:
	rm -rf build

$(PEERS)/ready: .ci/python-env
	.ci/python-env $(PEERS)
	@touch $@

build/wheel-tools/ready:
	@.ci/install python3-venv
	python3 -m venv build/wheel-tools
	build/wheel-tools/bin/pip install -q auditwheel patchelf 'setuptools>=70.1'
	@touch $@

build/mxnet/ready: .ci/mxnet-env
	.ci/mxnet-env build/mxnet
	@touch $@

$(CUDA_PYTHON)/ready: .ci/cuda-python-env
	.ci/cuda-python-env $(CUDA_PYTHON)
	@touch $@
