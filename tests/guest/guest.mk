# SPDX-License-Identifier: Apache-2.0
#
# Tests in an emulated guest, and the upkeep of fixtures/. docs/kernels.md describes both. KERNEL=
# names an image to boot instead of Debian's packaged one, and T= picks tests by name.

GUEST_ROOT := $(O)/guest-kernel

.PHONY: guest-programs test-guest check-guest update-fixtures synthetic-fixtures

guest-programs: $(O)/perfreel-record $(WORKLOADS)

$(GUEST_ROOT):
	@tests/guest/unpack-packages amd64 $@ linux-image-amd64/

check-guest: $(O)/perfreel guest-programs $(if $(KERNEL),,$(GUEST_ROOT))
	@PERFREEL_BUILD=$(O) PERFREEL_KERNEL="$(or $(KERNEL),$$(echo $(GUEST_ROOT)/boot/vmlinuz-*))" \
		$(PYTHON) tests/run.py guest $(addprefix -k ,$(T))

test-guest:
	@tests/install-packages build test live guest
	@$(MAKE) --no-print-directory -j$$(nproc) check-guest

# Rewrites the expected exports, and nothing that came from a kernel. Then it checks them all.
update-fixtures: $(O)/perfreel
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/fixtures.py
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/run.py cli -k test_fixtures

synthetic-fixtures: $(O)/tests/encodings
	rm -f fixtures/synthetic/*.reel
	cd fixtures/synthetic && $(abspath $<)
