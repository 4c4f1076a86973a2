# SPDX-License-Identifier: Apache-2.0
#
# Turns a page of docs/ into a man page. It knows only the Markdown that those use.

# A link to another page of the manual names its man page.
function link(label, target,    topic, page) {
	topic = target
	sub(/\.md(#.*)?$/, "", topic)
	page = "perfreel-" topic
	if (!match(" " pages " ", " " page "\\.[57] "))
		return inline(label)
	page = "\\fB" escape(page) "\\fR(" substr(" " pages, RSTART + RLENGTH - 2, 1) ")"
	return label == topic ".md" ? page : inline(label) " (see " page ")"
}

function inline(text,    out, span, middle) {
	out = ""
	while (match(text, /`[^`]+`|\*\*[^*]+\*\*|\*[a-z]+\*|\[[^]]+\]\([^)]+\)/)) {
		out = out escape(substr(text, 1, RSTART - 1))
		span = substr(text, RSTART, RLENGTH)
		text = substr(text, RSTART + RLENGTH)
		if (span ~ /^\[/) {
			middle = index(span, "](")
			out = out link(substr(span, 2, middle - 2),
				       substr(span, middle + 2, length(span) - middle - 2))
		} else if (span ~ /^\*\*/) {
			out = out "\\fB" inline(substr(span, 3, length(span) - 4)) "\\fR"
		} else {
			out = out (span ~ /^`/ ? "\\fB" : "\\fI")
			out = out escape(substr(span, 2, length(span) - 2)) "\\fR"
		}
	}
	return out escape(text)
}

# A paragraph is converted whole, since a span may cross its lines.
function end_paragraph() {
	if (paragraph != "")
		put(inline(paragraph))
	paragraph = ""
}

# A terminal is too narrow for these tables, so each row becomes a paragraph under its first cell.
# With more than two columns, each cell is labelled with its column's name.
function table_row(line,    cell, count, i, wide) {
	gsub(/\\\|/, "\001", line)
	count = split(line, cell, "|")
	wide = count > 4
	for (i = 2; i < count; i++) {
		gsub(/\001/, "|", cell[i])
		cell[i] = inline(trim(cell[i]))
		if (!in_table && cell[i] != "")
			cell[i] = "\\fI" cell[i] (wide ? ":\\fR " : "\\fR")
		if (!in_table)
			header[i] = wide ? cell[i] : ""
	}
	if (!in_table++ && wide)
		return
	print ".TP"
	put(header[2] cell[2] "\\&")
	for (i = 3; i < count; i++)
		if (cell[i] != "")
			put(header[i] cell[i] (i < count - 1 ? "\n.br" : ""))
}

NR == 1 {
	begin_page(substr($0, 3))
	print ".SH DESCRIPTION"
	next
}

/^ *```/ {
	end_paragraph()
	fenced = !fenced
	if (fenced)
		begin_literal()
	else
		end_literal()
	next
}

fenced {
	put(escape($0))
	next
}

/^    / && paragraph == "" {
	if (!literal)
		begin_literal()
	put(escape(substr($0, 5)))
	next
}

/^$/ || /^!\[/ {
	end_paragraph()
	end_literal()
	in_table = 0
	next
}

/^#+ / {
	print ($1 == "##" ? ".SH " : ".SS ") inline(substr($0, length($1) + 2))
	next
}

/^\|/ {
	if ($0 !~ /^[-|: ]+$/)
		table_row($0)
	next
}

/^(-|[0-9]+\.) / {
	end_paragraph()
	print ".IP " ($1 == "-" ? "\\(bu" : $1) " 3"
	paragraph = substr($0, length($1) + 2)
	next
}

{
	if (paragraph == "")
		print ".PP"
	paragraph = paragraph (paragraph == "" ? "" : " ") trim($0)
}

END {
	end_paragraph()
	end_literal()
	see_also("perfreel.1 perfreel-record.1")
}
