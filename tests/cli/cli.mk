# SPDX-License-Identifier: Apache-2.0

.PHONY: add-fixture

# Makes a regression test of a capture, as fixtures/README.md describes. The values reach the shell
# through the environment, so they may hold any quotes.
add-fixture: $(O)/perfreel
	@test -n "$$CAPTURE" -a -n "$$NAME" -a -n "$$ORIGIN" || { echo "usage: make add-fixture" \
		"CAPTURE=FILE NAME=WORD ORIGIN=TEXT [TASKS=FILE] [FLAGS=OPTIONS]" >&2; exit 2; }
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/regressions.py --tasks="$$TASKS" --flags="$$FLAGS" -- \
		"$$CAPTURE" "$$NAME" "$$ORIGIN"
