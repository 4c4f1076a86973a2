# SPDX-License-Identifier: Apache-2.0
#
# tests/unit/NAME_test.c becomes the Check program $(O)/tests/NAME_test, and tests/tools/NAME.c the
# helper $(O)/tests/NAME. Both may use all of the product and of tests/support/.

SUPPORT_OBJ := $(call objects,$(wildcard tests/support/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(O)/tests/%,$(wildcard tests/unit/*_test.c))
TEST_TOOLS := $(patsubst tests/tools/%.c,$(O)/tests/%,$(wildcard tests/tools/*.c))
# Programs that also run in guests, so static and on libc alone.
WORKLOADS := $(patsubst tests/workloads/%.c,$(O)/tests/%,$(wildcard tests/workloads/*.c))
TEST_LIBS = $(HOST_LIBS) $(shell $(PKG_CONFIG) --libs check)

$(O)/libtest.a: $(SUPPORT_OBJ) $(filter-out %/main.o,$(ANALYZE_OBJ) $(RECORD_OBJ)) $(FORMAT_OBJ)
	$(call say,AR) rm -f $@ && $(AR) qcsT $@ $^

$(UNIT_TESTS): $(O)/tests/%: $(O)/obj/tests/unit/%.o $(O)/libtest.a
	$(call say,LINK) $(CC) $(HOST_LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(TEST_LIBS)

$(TEST_TOOLS): $(O)/tests/%: $(O)/obj/tests/tools/%.o $(O)/libtest.a
	$(call say,LINK) $(CC) $(HOST_LDFLAGS) -o $@ $^ $(TEST_LIBS)

$(WORKLOADS): $(O)/tests/%: $(O)/musl/tests/workloads/%.o
	$(call say,LINK) $(MUSL_CC) $(MUSL_LDFLAGS) -o $@ $^

.PHONY: test test-programs check check-sanitized schema-sample demo lint

test-programs: all $(UNIT_TESTS) $(TEST_TOOLS) $(WORKLOADS)

# The tests, with whatever is installed. T= picks some by name.
check: test-programs
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/run.py unit cli live $(addprefix -k ,$(T))

check-sanitized:
	@$(MAKE) --no-print-directory O=$(O)/sanitized SANITIZE=address,undefined CFLAGS='-O1 -g' check

# Only for a schema that has not been released: a released one's sample is never replaced.
schema-sample: $(O)/perfreel
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/sample_database.py fixtures/format-2/6.18.reel fixtures/format-2

test:
	@tests/install-packages build test $(if $(filter 0,$(shell id -u)),live)
	@$(MAKE) --no-print-directory -j$$(nproc) check

demo:
	@tests/install-packages build demo
	@$(MAKE) --no-print-directory -j$$(nproc) all $(O)/tests/plantload
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/demo.py

ALL_C = $(shell find format record analyze tests -name '*.[ch]' | sort)
SCRIPTS = $(shell grep -rlE '^\#!/.*(ba)?sh\b' .ci tests record analyze docs) docs/man/completion.bash

# clang-tidy is slow, so it leaves a stamp for each file that passed.
$(O)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(ALL_C)) | $(GENERATED)
	$(call say,TIDY) clang-tidy --quiet $< -- $(BASE_CFLAGS) $(LIBRARY_CFLAGS) >$@.log 2>&1 || \
		{ cat $@.log; exit 1; }; touch $@

lint: $(patsubst %.c,$(O)/tidy/%.ok,$(filter-out $(BPF_SRC),$(filter %.c,$(ALL_C))))
	@clang-format --dry-run --Werror $(ALL_C)
	$(PYTHON) tests/lint/layers.py
	shellcheck $(SCRIPTS)
	flake8
