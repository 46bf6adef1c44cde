# `make check-all`: the checks that are too slow for every change. Each part is a target of its own.
SLOW_CHECKS = check-address check-thread check-fuzz check-packages check-docs check-slow
SANITIZED ?= build/sanitized
FUZZ_SECONDS ?= 20

.PHONY: check-all check-cuda $(SLOW_CHECKS) $(SLOW_CHECKS:=-only)

check-all: $(SLOW_CHECKS)

$(SLOW_CHECKS): %: check-metal-setup $(VENV)/group-check-all
	$(MAKE) $*-only

# $(call sanitize,folder,flags,settings,programs). One instruction set, to save build time.
define sanitize
	cmake -S . -B $(SANITIZED)/$1 -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=$(CLANG) \
	  -DPLANISH_TESTS=ON -DPLANISH_ONLY_ISA=avx2 -DCMAKE_CXX_FLAGS="$2" $3 \
	  -DCMAKE_CXX_FLAGS_RELEASE="-O1 -gline-tables-only -fno-omit-frame-pointer"
	ninja -C $(SANITIZED)/$1 -j$(JOBS) --quiet $4
endef

ADDRESS_FLAGS = -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all

check-address-only:
	$(call sanitize,address,$(ADDRESS_FLAGS),-DPLANISH_FUZZERS=ON,planish_tests)
	ASAN_OPTIONS=allocator_may_return_null=1 $(SANITIZED)/address/planish_tests

check-thread-only:
	$(call sanitize,thread,-fsanitize=thread,,planish_tests)
	TSAN_OPTIONS=allocator_may_return_null=1 $(SANITIZED)/thread/planish_tests

FUZZ = -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
  -artifact_prefix=$(SANITIZED)/

check-fuzz-only:
	$(call sanitize,address,$(ADDRESS_FLAGS),-DPLANISH_FUZZERS=ON,fuzz_adapter fuzz_layouts)
	mkdir -p $(SANITIZED)/corpus
	$(SANITIZED)/address/fuzz_adapter $(FUZZ) -max_len=1500 $(SANITIZED)/corpus tests/fuzz/seeds
	$(SANITIZED)/address/fuzz_layouts $(FUZZ) -max_len=200

check-packages-only:
	CLANG=$(CLANG) $(VENV)/bin/python -m pytest -q -s tests/check_packages.py

check-docs-only:
	$(VENV)/bin/python -m pytest -q tests/check_docs.py

# One at a time, since several take many gigabytes.
check-slow-only:
	$(VENV)/bin/python -m pytest --slow -m slow

# For a machine with an NVIDIA GPU and the CUDA toolkit. Some tests make CUDA refuse an allocation.
.PHONY: check-cuda-only
check-cuda: install $(VENV)/group-test
	$(MAKE) $@-only

check-cuda-only:
	compute-sanitizer --error-exitcode=1 --target-processes=all --report-api-errors=no \
	  $(VENV)/bin/python -m pytest -n auto --devices=cuda -k cuda
