# SPDX-License-Identifier: Apache-2.0
#
# Copies of both programs in which any one call can be made to fail; see fault.h. `make check` fails
# the first call from each place in the code, and `make test-faults` every call.

FAULT_OBJ := $(call objects,tests/faults/fault.c tests/faults/calls.c)
binutil = $(shell $(CC) -print-prog-name=$(1))

$(O)/faults/names: $(call objects,tests/faults/calls.c)
	$(call say,GEN) $(call binutil,nm) $< | sed -n 's/.* T faulty_\(.*\)/\1 faulty_\1/p' > $@

# The static libraries go in too, so that their allocations fail as well. Only the symbols in $(1)
# stay global: a test's own use of the product gets the ordinary copy.
faulty_copy = $(CC) -r -nostdlib -o $@ $(filter %.o,$^) -l:libzstd.a $(2) && \
	$(call binutil,objcopy) --redefine-syms=$< --redefine-sym main=product_main \
		--wildcard -G '__x86.*' $(addprefix -G ,$(1)) $@

$(O)/faults/analyze.o: $(O)/faults/names $(ANALYZE_OBJ) $(FORMAT_OBJ)
	$(call say,LINK) $(call faulty_copy,product_main,-l:libz.a)

$(O)/faults/record.o: $(O)/faults/names $(RECORD_OBJ) $(FORMAT_OBJ)
	$(call say,LINK) $(call faulty_copy,'session_*' 'loop_*' 'options_*')

$(O)/tests/perfreel-faulty: $(call objects,tests/faults/analyzer.c) $(O)/faults/analyze.o $(FAULT_OBJ)
	$(call say,LINK) $(CC) $(HOST_LDFLAGS) -o $@ $^ $(HOST_LIBS)

$(O)/tests/record_faults_test: $(O)/faults/record.o $(FAULT_OBJ)

test-programs: $(O)/tests/perfreel-faulty

.PHONY: test-faults
test-faults:
	@PERFREEL_FAULTS=all $(MAKE) --no-print-directory check T=faults
