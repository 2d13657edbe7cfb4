# The front door. Each target first installs what it lacks; docs/architecture.md has the details.
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 60
VENV := build/venv
OLDEST_NVRTC := build/nvrtc-oldest/nvidia/cuda_nvrtc/lib/libnvrtc.so.12
NEWEST_NVRTC := build/nvrtc-newest/nvidia/cu13/lib/libnvrtc.so.13
EXAMPLE := conv -n 32 -c 256 -H 38 -W 38 -k 256 -y 1 -x 1 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 \
           -m conv -g 1 -t 1 -F 2 -i 1

.PHONY: all help run test test-sanitized test-compilers test-frameworks test-hip test-opencl test-package test-slurm sweep lint fuzz wheel install clean configure-all
.NOTPARALLEL:

all: ## Build build/bin/warpsmith
	@tools/setup build
	@test -f build/build.ninja || cmake --preset release
	cmake --build build -j $(JOBS) --target cli

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s%s\n", $$1, $$2 }' Makefile

run: all ## Run and verify one convolution
	build/bin/MIOpenDriver $(EXAMPLE)

configure-all:
	@tools/setup build test
	cmake --preset release -DWARPSMITH_BUILD_TESTS=ON -DWARPSMITH_BUILD_PYTHON=ON \
	      -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/bin/python

test: configure-all ## Build everything, and run the C++ and Python tests
	cmake --build build -j $(JOBS)
	ctest --preset release -j $(JOBS) --no-tests=error

test-sanitized: ## A sample of the tests in a Debug build, under ASan and UBSan
	@tools/setup build
	tests/sanitized/run $(JOBS)

test-compilers: configure-all ## Compile every kernel to machine code, with the oldest NVRTC and the newest
	@tools/setup compilers
	cmake --build build -j $(JOBS) --target nvidia_compile
	WARPSMITH_CACHE_DIR=build/test-cache WARPSMITH_NVRTC=$(OLDEST_NVRTC) build/bin/nvidia_compile 75 80 86 90
	WARPSMITH_CACHE_DIR=build/test-cache WARPSMITH_NVRTC=$(NEWEST_NVRTC) build/bin/nvidia_compile 75 80 86 90 100 120

test-frameworks: all ## PyTorch's CUDA build, CuPy and Numba on the simulator; needs micromamba
	@tools/setup frameworks
	build/conda-torch/bin/pytest tests/frameworks
	build/conda-torch/bin/python bench/torch_operators.py --operators 200 --output build/torch-operators.csv

test-hip: configure-all ## The whole self-test on three simulated AMD GPUs, and compile for four more
	@tools/setup hip
	cmake --build build -j $(JOBS) --target cli hip_compile mfma_counts test_mfma
	tests/hip/run $(JOBS)

wheel: ## Build the manylinux wheel into dist/
	@tools/setup build package
	tools/wheel

test-package: ## Install the last commit in new virtual environments, and use it there
	@tools/setup build package
	tests/package/run

test-opencl: all ## The whole self-test through OpenCL: on a GPU, else on PoCL
	@tools/setup test
	POCL_WORK_GROUP_SPECIALIZATION=0 build/bin/warpsmith selftest --device opencl -o build/selftest.txt

test-slurm: all ## Tune through a one-node Slurm
	@tools/setup slurm
	tests/slurm/run build/bin/warpsmith

# Every config of every convolution and GEMM solver on the edge cases: on a GPU, else under all the checks.
sweep: configure-all ## Verify convolution, GEMM and selection configs on the edge cases
	cmake --build build -j $(JOBS) --target cli test_gemm
	build/bin/warpsmith selftest --list | grep ^conv | WARPSMITH_SIM_CHECK=all build/bin/warpsmith sweep --list -
	WARPSMITH_SIM_CHECK=all build/bin/warpsmith sweep --list tests/cases/gemm.txt
	WARPSMITH_SIM_CHECK=all build/bin/warpsmith sweep --list tests/cases/selection.txt --top 2
	WARPSMITH_SIM_CHECK=all build/bin/test_gemm --gtest_also_run_disabled_tests --gtest_filter="*DISABLED*"

lint: configure-all ## Check format, layers, types and clang-tidy
	@tools/setup lint
	tools/lint

fuzz: all ## Run each fuzzer for FUZZ_SECONDS
	@tools/setup fuzz
	fuzz/run $(FUZZ_SECONDS)

install: all ## Install the library, its headers and the command under PREFIX
	cmake --install build $(if $(PREFIX),--prefix $(PREFIX))

clean: ## Remove build/ and build-wheel/
	rm -rf build build-wheel
