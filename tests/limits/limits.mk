# SPDX-License-Identifier: Apache-2.0

.PHONY: growth

# The table in docs/limits.md. T= picks shapes by name.
growth: $(O)/perfreel $(O)/tests/extreme_reel
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/limits/growth.py $(T)
