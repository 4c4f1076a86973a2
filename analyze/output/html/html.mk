# SPDX-License-Identifier: Apache-2.0
#
# The page has one script: its modules, in an order in which each follows those that it needs while
# loading, without their imports and exports. So an import is one line, and no two share a name.

PAGE_MODULES := $(patsubst %,analyze/output/html/script/%.mjs,data format cells sums tree counters \
	address scales dom chart breakdown figures lanes incidents overview listing cgroup faults main)
GENERATED += $(O)/gen/page-script.js.inc

$(O)/gen/page-script.js: $(PAGE_MODULES)
	$(call say,GEN) sed '/^import /d; s/^export //' $^ >$@

$(O)/gen/page-script.js.inc: $(O)/gen/page-script.js
	$(call say,EMBED) $(embed)
