# SPDX-License-Identifier: Apache-2.0
#
# tests/fuzz/NAME.c becomes the libFuzzer program $(O)/fuzz/NAME, under ASan and UBSan.
# docs/fuzzing.md describes these targets. T= picks fuzzers by name.

FUZZ_CC ?= clang
FUZZ_TIME ?= 600
FUZZ_NAMES := $(or $(T),$(basename $(notdir $(wildcard tests/fuzz/*.c))))
FUZZ_RUN = PERFREEL_BUILD=$(O)/fuzz $(PYTHON) tests/fuzz/run.py

.PHONY: fuzz check-fuzz fuzz-corpus fuzz-programs

fuzz-programs:
	@tests/install-packages build fuzz
	@$(MAKE) --no-print-directory O=$(O)/fuzz CC='$(FUZZ_CC)' SANITIZE=address,undefined \
		CFLAGS='-O1 -gline-tables-only -fsanitize=fuzzer-no-link' FUZZING=1 \
		$(addprefix $(O)/fuzz/,$(FUZZ_NAMES) tests/sample_reel)

fuzz: fuzz-programs
	@$(FUZZ_RUN) fuzz --seconds $(FUZZ_TIME) $(FUZZ_NAMES)

check-fuzz: fuzz-programs
	@$(FUZZ_RUN) replay $(FUZZ_NAMES)

fuzz-corpus: fuzz-programs
	@$(FUZZ_RUN) distill $(FUZZ_NAMES)

ifdef FUZZING
$(addprefix $(O)/,$(FUZZ_NAMES)): $(O)/%: $(O)/obj/tests/fuzz/%.o \
		$(call objects,$(wildcard tests/fuzz/support/*.c)) $(O)/libtest.a
	$(call say,LINK) $(CC) $(HOST_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(TEST_LIBS)
endif
