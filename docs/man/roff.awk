# SPDX-License-Identifier: Apache-2.0
#
# What help.awk and markdown.awk share.

# Text that roff prints as it is, so that a flag can be copied from the page.
function escape(text,    out, i, c) {
	out = ""
	for (i = 1; i <= length(text); i++) {
		c = substr(text, i, 1)
		out = out (c in special ? special[c] : c)
	}
	return out
}

function put(line) {
	print (line ~ /^\./ ? "\\&" : "") line
}

function trim(text) {
	gsub(/^ +| +$/, "", text)
	return text
}

function begin_page(summary) {
	printf ".TH %s %s \"\" \"%s\" \"perfreel manual\"\n", toupper(name), section, release
	print ".nh\n.ad l\n.SH NAME"
	print escape(name) " \\- " escape(summary)
}

function begin_literal() {
	print ".PP\n.RS 4\n.nf"
	literal = 1
}

function end_literal() {
	if (literal)
		print ".fi\n.RE"
	literal = 0
}

# Takes pages as words, such as "perfreel.1 perfreel-format.5".
function see_also(pages,    page, count, i) {
	print ".SH SEE ALSO"
	count = split(pages, page, " ")
	for (i = 1; i <= count; i++)
		printf ".BR %s (%s)%s\n", escape(substr(page[i], 1, length(page[i]) - 2)),
		       substr(page[i], length(page[i])), i < count ? "," : ""
}

BEGIN {
	special["\\"] = "\\e"
	special["-"] = "\\-"
	special["'"] = "\\(aq"
	special["\""] = "\\(dq"
	special["`"] = "\\(ga"
	special["^"] = "\\(ha"
	special["~"] = "\\(ti"
}
