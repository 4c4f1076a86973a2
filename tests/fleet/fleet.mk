# SPDX-License-Identifier: Apache-2.0
#
# The exports, loaded into real ClickHouse and Prometheus servers that listen on loopback only.

.PHONY: test-fleet check-fleet bench-fleet

# With whatever is installed. T= picks tests by name.
check-fleet: $(O)/perfreel $(O)/tests/script_reel
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/run.py fleet $(addprefix -k ,$(T))

test-fleet:
	@tests/install-packages build fleet
	@$(MAKE) --no-print-directory -j$$(nproc) check-fleet

# The bytes and rates behind the sizing in docs/fleet.md.
bench-fleet:
	@tests/install-packages build fleet
	@$(MAKE) --no-print-directory -j$$(nproc) $(O)/perfreel $(O)/tests/script_reel
	@PERFREEL_BUILD=$(O) PYTHONPATH=tests $(PYTHON) -m fleet.sizing
