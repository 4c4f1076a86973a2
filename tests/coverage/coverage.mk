# SPDX-License-Identifier: Apache-2.0
#
# `make coverage` runs the tests on a build that counts lines, and fails unless they reach 90% of
# each of format/, analyze/ and record/. The live tests count only as root. The lines that were
# missed are listed in $(O)/coverage/FOLDER.txt.

COVERED := format analyze record
COVERAGE_FLAGS := -O0 --coverage -fprofile-update=atomic

# Counting needs gcc's run-time library, which is built for glibc.
ifneq ($(filter --coverage,$(CFLAGS)),)
$(O)/glibc/perfreel-record: $(RECORD_OBJ) $(FORMAT_OBJ)
	$(call say,LINK) $(CC) $(HOST_LDFLAGS) -o $@ $^ -lzstd

test-programs: $(O)/glibc/perfreel-record
export PERFREEL_RECORDER := $(abspath $(O)/glibc/perfreel-record)
endif

.PHONY: coverage coverage-report

coverage:
	@tests/install-packages build test coverage $(if $(filter 0,$(shell id -u)),live)
	@mkdir -p $(O)/coverage && find $(O)/coverage -name '*.gcda' -delete
	@$(MAKE) --no-print-directory -j$$(nproc) O=$(O)/coverage CFLAGS='$(COVERAGE_FLAGS)' check
	@$(MAKE) --no-print-directory coverage-report

coverage-report:
	@status=0; for folder in $(COVERED); do \
		gcovr --root . --filter $$folder/ --fail-under-line 90 -o $(O)/coverage/$$folder.txt \
			$(O)/coverage/obj/$$folder || status=1; \
		awk -v name=$$folder/ '$$1 == "TOTAL" { \
			printf "%-9s %5.1f%% of %d lines\n", name, 100 * $$3 / $$2, $$2 }' \
			$(O)/coverage/$$folder.txt; \
	done; exit $$status
