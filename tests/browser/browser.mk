# SPDX-License-Identifier: Apache-2.0
#
# The web page in headless Chromium. Needs chromium and chromedriver on PATH.

.PHONY: test-browser

test-browser: $(O)/perfreel $(O)/tests/script_reel
	@tests/install-packages test browser
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/run.py browser $(addprefix -k ,$(T))
