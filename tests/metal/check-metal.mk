# `make check-metal`: all that Linux can show about running on a Mac. docs/metal.md explains.
# The targets whose names end in -only leave out the set-up and the native build.
CHECKS = check-shaders check-accesses check-macos-build check-metal-driver check-instruction-sets
CHECK_DIR ?= build/check-metal
CLANG ?= clang++-19
JOBS ?= $(shell nproc)
APT_PACKAGES = clang-19 libclang-rt-19-dev llvm-19 doctest-dev qemu-user g++-aarch64-linux-gnu

# Apple's MLX wheel carries metal-cpp, and shaders that are known to build with Apple's compiler.
MLX = $(CHECK_DIR)/mlx/mlx/include
PYTEST = BUILD=$(abspath $(BUILD)) CHECK_DIR=$(abspath $(CHECK_DIR)) CLANG=$(CLANG) \
  $(VENV)/bin/python -m pytest -q

.PHONY: check-metal check-metal-setup $(CHECKS) $(CHECKS:=-only)

check-metal: $(CHECKS)

$(CHECKS): %: check-metal-setup
	$(MAKE) -j$(JOBS) $*-only

check-metal-setup: $(VENV)/group-test $(VENV)/group-check-metal
	dpkg -s $(APT_PACKAGES) >/dev/null 2>&1 || { sudo=$$([ $$(id -u) = 0 ] || echo sudo); \
	  $$sudo apt-get update -qq && $$sudo apt-get install -y -qq $(APT_PACKAGES); }
	$(MAKE) install CPP_TESTS=ON

$(MLX):
	$(VENV)/bin/pip install --quiet --no-deps --only-binary=:all: --platform macosx_14_0_arm64 \
	  --target $(CHECK_DIR)/mlx mlx-metal==0.32.5

check-shaders-only: | $(MLX)
	$(PYTEST) -n $(JOBS) tests/metal/check_shaders.py tests/metal/check_stages.py \
	  tests/metal/check_dispatches.py tests/metal/check_library_names.py
	$(BUILD)/planish_shader cuda-all

check-accesses-only:
	PLANISH_SIM_CHECK=1 $(PYTEST) -n $(JOBS) --devices=sim -k sim

check-macos-build-only: | $(MLX)
	$(PYTEST) tests/metal/check_macos_build.py

# The unmodified driver and the stand-in runtime, linked with the native build's objects.
STAND_IN = $(CHECK_DIR)/stand-in
STAND_IN_SOURCES = csrc/drivers/open.cpp $(wildcard csrc/drivers/metal/*.cpp tests/metal/runtime/*.cpp)
STAND_IN_OBJECTS = $(STAND_IN_SOURCES:%.cpp=$(STAND_IN)/%.o)
STAND_IN_FLAGS = -std=c++20 -O1 -fPIC -fblocks -fvisibility=hidden -DPLANISH_HAS_METAL \
  -Wall -Wextra -Werror -Wno-missing-field-initializers -Icsrc -Icsrc/include \
  -isystem $(MLX)/metal_cpp -isystem tests/metal/sdk/frameworks -isystem tests/metal/sdk/system
BINDING_OBJECTS = $(patsubst %,$(BUILD)/CMakeFiles/_core.dir/%.o,$(wildcard csrc/bindings/*.cpp))
STAND_IN_LINK = $(CXX) -Wl,--gc-sections -pthread -o $@ $^ -ldl

$(STAND_IN)/%.o: %.cpp | $(MLX)
	@mkdir -p $(@D)
	$(CLANG) $(STAND_IN_FLAGS) -ffunction-sections -fdata-sections -MMD -MP -c $< -o $@

-include $(STAND_IN_OBJECTS:.o=.d) $(STAND_IN)/tests/metal/planted_host.d

$(STAND_IN)/_core.so: $(STAND_IN_OBJECTS) $(BINDING_OBJECTS) $(BUILD)/libnanobind-static.a $(BUILD)/libplanish.a
	$(STAND_IN_LINK) -shared

$(STAND_IN)/planted_host: $(STAND_IN)/tests/metal/planted_host.o $(STAND_IN_OBJECTS) $(BUILD)/libplanish.a
	$(STAND_IN_LINK)

.PHONY: stand-in-package
stand-in-package: $(STAND_IN)/_core.so
	rm -rf $(STAND_IN)/planish $(STAND_IN)/violations
	cp -r python/planish $(STAND_IN)/
	rm -f $(STAND_IN)/planish/_core.*
	cp $< $(STAND_IN)/planish/

# A violation at a worker's exit would not fail pytest, hence the log.
ON_STAND_IN = PYTHONPATH=$(abspath $(STAND_IN)) METAL_STAND_IN_LOG=$(abspath $(STAND_IN))/violations \
  $(PYTEST) -n $(JOBS)

check-metal-driver-only: stand-in-package $(STAND_IN)/planted_host
	$(ON_STAND_IN) tests/metal/check_stand_in.py tests/metal/check_driver.py
	$(ON_STAND_IN) --devices=metal
	METAL_STAND_IN=os=14,metallibs,no-default-device,max-threads=256 $(ON_STAND_IN) --devices=metal -k metal
	! cat $(STAND_IN)/violations 2>/dev/null

# A set that the machine lacks runs as the best one that it has. QEMU spends memory on each page of
# addresses that the checker reserves, and the limit makes the checker reserve few.
check-instruction-sets-only:
	for set in baseline avx2 avx512; do PLANISH_ISA=$$set $(BUILD)/planish_tests --minimal || exit; done
	cmake -S . -B $(CHECK_DIR)/aarch64 -G Ninja -DPLANISH_TESTS=ON -DCMAKE_CXX_FLAGS_RELEASE=-O1 \
	  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
	  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ --log-level=WARNING
	ninja -C $(CHECK_DIR)/aarch64 -j$(JOBS) --quiet planish_tests
	ulimit -v 8000000 && PLANISH_CXX=aarch64-linux-gnu-g++ \
	  qemu-aarch64 -L /usr/aarch64-linux-gnu $(CHECK_DIR)/aarch64/planish_tests
