# SPDX-License-Identifier: Apache-2.0

.PHONY: test-public

# Files that other people published, in DATA/{formats,perfdata,perfstat,tracetext}. A folder named
# captures beside DATA is checked too.
test-public: all $(TEST_TOOLS)
	@test -d '$(DATA)' || { echo 'usage: make test-public DATA=FOLDER' >&2; exit 2; }
	@PERFREEL_BUILD=$(O) PERFREEL_DATA='$(DATA)' $(PYTHON) tests/run.py public $(addprefix -k ,$(T))
