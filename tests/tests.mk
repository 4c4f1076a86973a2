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
	$(call say,LINK) $(CC) $(HOST_LDFLAGS) -o $@ $^ $(TEST_LIBS)

$(TEST_TOOLS): $(O)/tests/%: $(O)/obj/tests/tools/%.o $(O)/libtest.a
	$(call say,LINK) $(CC) $(HOST_LDFLAGS) -o $@ $^ $(TEST_LIBS)

$(WORKLOADS): $(O)/tests/%: $(O)/musl/tests/workloads/%.o
	$(call say,LINK) $(MUSL_CC) $(MUSL_LDFLAGS) -o $@ $^

.PHONY: test test-programs check check-sanitized

test-programs: all $(UNIT_TESTS) $(TEST_TOOLS) $(WORKLOADS)

# The tests, with whatever is installed. T= picks some by name.
check: test-programs
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/run.py unit cli live $(addprefix -k ,$(T))

check-sanitized:
	@$(MAKE) --no-print-directory O=$(O)/sanitized SANITIZE=address,undefined CFLAGS='-O1 -g' check

test:
	@tests/install-packages build test
	@$(MAKE) --no-print-directory -j$$(nproc) check
