# SPDX-License-Identifier: Apache-2.0

$(O)/gen/views.sql: analyze/store/views.sed analyze/store/views.sql
	$(call say,GEN) sed -f $^ >$@

$(O)/gen/analyze/store/views.sql.inc: $(O)/gen/views.sql
	$(call say,EMBED) $(embed)
