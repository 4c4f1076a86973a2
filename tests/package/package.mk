# SPDX-License-Identifier: Apache-2.0
#
# Installs into temporary folders, from this build and from a clone of HEAD. Recording needs root.

.PHONY: test-package

test-package:
	@tests/install-packages build test deb package
	@$(MAKE) --no-print-directory -j$$(nproc) all $(O)/tests/schedload
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/run.py package $(addprefix -k ,$(T))
