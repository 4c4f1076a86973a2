# SPDX-License-Identifier: Apache-2.0
#
# Turns a command's --help into a man page.

function heading(text) {
	if (text != current)
		print ".SH " text
	current = text
	new_paragraph = 0
}

NR == 1 {
	begin_page(summary)
	heading("SYNOPSIS")
	sub(/^[Uu]sage: /, "")
	match($0, /^[a-z-]+( [a-z]+)?/)
	print "\\fB" escape(substr($0, 1, RLENGTH)) "\\fR" escape(substr($0, RLENGTH + 1))
	heading("DESCRIPTION")
	next
}

/^$/ {
	new_paragraph = 1
	next
}

/^Examples?:$/ {
	heading("EXAMPLES")
	print ".nf"
	next
}

current == "EXAMPLES" {
	put(escape(trim($0)))
	next
}

/^Exit status: / {
	heading("EXIT STATUS")
	sub(/^Exit status: /, "")
}

/^[A-Z][^.]*:$/ {
	print ".SS " escape(substr($0, 1, length($0) - 1))
	new_paragraph = 0
	next
}

# The rest of a flag's description.
/^       / {
	put(escape(trim($0)))
	next
}

# A flag or another term, two spaces, and its description.
/^  / {
	$0 = trim($0)
	gap = index($0 "  ", "  ")
	print ".TP\n\\fB" escape(substr($0, 1, gap - 1)) "\\fR"
	put(escape(trim(substr($0, gap))))
	new_paragraph = 1
	next
}

{
	if (new_paragraph)
		print ".PP"
	new_paragraph = 0
	put(escape($0))
}

END {
	if (current == "EXAMPLES")
		print ".fi"
	see_also(related)
}
