# A thin front for the CMake presets.

PACKAGES := g++ cmake ninja-build pkgconf catch2 libblis-serial-dev libboost-context-dev \
  libcli11-dev libdlpack-dev libdnnl-dev libfmt-dev librandom123-dev libzip-dev nlohmann-json3-dev
JOBS ?= $(shell nproc)
TOOL := build/consistency-check
PEERS := build/peers
PYTHON := PYTHONPATH=ops/adapters $(PEERS)/bin/python
REPORTS := configs/reports

.PHONY: all configure everything demo test test-sanitize test-races test-peers lint format fixtures bench gpu-bundle clean
.NOTPARALLEL:

all: configure
	cmake --build --preset release -j $(JOBS) --target consistency-check

configure:
	@.ci/install $(PACKAGES)
	@test -f build/build.ninja || cmake --preset release

everything: configure
	cmake --build --preset release -j $(JOBS)

demo: all
	@printf '\n=== A seed that passes ===\n'
	$(TOOL) $(REPORTS)/deform_conv_1969284661.json --seed 1
	@printf '\n=== The seed of the bug report, which must fail ===\n'
	$(TOOL) $(REPORTS)/deform_conv_1969284661.json; test $$? = 1
	@printf '\n=== The same seed under the derived tolerance ===\n'
	$(TOOL) $(REPORTS)/deform_conv_1969284661.json --tolerance derived

test: everything
	ctest --preset release -j $(JOBS)

test-sanitize: configure
	cmake --preset sanitize
	cmake --build --preset sanitize -j $(JOBS) --target tests
	ctest --preset sanitize -j $(JOBS)

test-races: configure
	cmake --build --preset release -j $(JOBS) --target watched-check
	build/tests/watched/watched-check configs/operators --seed 0 --context cuda-sim:f32 --context cuda-sim:f16 > build/races.txt

test-peers: everything $(PEERS)/ready build/mxnet/ready
	$(PYTHON) -m pytest -q -p no:cacheprovider -n $(JOBS) tests/python
	$(PYTHON) tests/peers/false_alarms.py $(TOOL) --problems 32 --size 2
	$(PYTHON) tests/peers/planted_faults.py $(TOOL) --seeds 2

lint: configure $(PEERS)/ready
	@.ci/install clang-format clang-tidy git shellcheck
	.ci/lint $(PEERS)/bin

format: $(PEERS)/ready
	git ls-files '*.cpp' '*.hpp' '*.cu' '*.cuh' '*.h' '*.c' | xargs clang-format -i
	$(PEERS)/bin/ruff format .

fixtures: $(PEERS)/ready
	$(PYTHON) tests/peers/make_fixtures.py

bench: everything $(PEERS)/ready
	build/tests/quiet 100000 $(filter-out %/rmsprop.json,$(wildcard $(REPORTS)/*.json))
	build/tests/quiet 1000 $(REPORTS)/rmsprop.json
	$(PYTHON) tests/peers/false_alarms.py $(TOOL)
	$(PYTHON) tests/peers/planted_faults.py $(TOOL)
	build/tests/tightness 1 configs/operators/*.json
	$(PYTHON) tests/bench/footprint.py $(TOOL)
	$(PYTHON) tests/bench/own_kernel.py $(TOOL)

gpu-bundle: all
	cuda/bundle/assemble $(TOOL) build/gpu-bundle

clean:
	rm -rf build

$(PEERS)/ready: .ci/python-env
	.ci/python-env $(PEERS)
	@touch $@

build/mxnet/ready: .ci/mxnet-env
	.ci/mxnet-env build/mxnet
	@touch $@
