# SPDX-License-Identifier: Apache-2.0
#
# The web page: its script's types and unit tests, and the page in headless Chromium.

NPM_PACKAGES := typescript@5.9.3 axe-core@4.10.3
NPM_MODULES := $(O)/npm/node_modules

.PHONY: test-browser check-script check-browser

$(O)/npm/installed: tests/browser/browser.mk
	$(call say,NPM) npm install --prefix $(@D) --silent --no-audit --no-fund --ignore-scripts \
		--save-exact $(NPM_PACKAGES) && touch $@

check-script: $(O)/npm/installed
	@$(NPM_MODULES)/.bin/tsc --noEmit --allowJs --checkJs --strict --noUnusedLocals \
		--noUnusedParameters --target es2023 --module nodenext $(PAGE_MODULES)
	@node --test-reporter=dot --test tests/browser/*.test.mjs

# With whatever is installed. T= picks tests by name.
check-browser: $(O)/perfreel $(O)/tests/script_reel $(O)/tests/sim_reel $(O)/npm/installed
	@PERFREEL_BUILD=$(O) $(PYTHON) tests/run.py browser $(addprefix -k ,$(T))

test-browser:
	@tests/install-packages build test browser
	@$(MAKE) --no-print-directory -j$$(nproc) check-script check-browser
