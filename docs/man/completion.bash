# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
#
# Completes perfreel and perfreel-record. Commands, flags and events are asked of the programs.

# Offers those lines of stdin that start with $1, each after $2.
_perfreel_offer() {
	local word

	while read -r word; do
		[[ $word == "$1"* ]] && COMPREPLY+=("${2-}$word")
	done
	return 0
}

# The values of the flag $1, for the command in the other arguments.
_perfreel_values() {
	case $1 in
	--sched) printf '%s\n' window always off ;;
	--counters) printf '%s\n' auto shared cgroup ;;
	--source) printf '%s\n' auto bpf tracefs perf ;;
	-s | --sort) printf '%s\n' total waits p50 p99 max cpu name ;;
	--format) "${@:2}" --help | sed -n '/^Formats:/,/^$/s/^  \([a-z]*\) .*/\1/p' ;;
	-e | --event) "${@:2}" --list | sed -n 's/^  \([^ ]*\).*/\1/p' ;;
	*) return 1 ;;
	esac 2>/dev/null
}

_perfreel() {
	local current=$2 previous=$3 command=("${1/#\~/$HOME}") values word

	COMPREPLY=()
	if [[ $1 != *-record ]]; then
		((COMP_CWORD > 1)) && command+=("${COMP_WORDS[1]}")
		if ((COMP_CWORD == 1)) && [[ $current != -* ]]; then
			_perfreel_offer "$current" < <("${command[@]}" --help |
				sed -n 's/^  \([a-z]*\)  .*/\1/p')
			return
		fi
	fi
	for word in "${COMP_WORDS[@]:0:COMP_CWORD}"; do
		[[ $word == -- ]] && return
	done
	# Bash splits --flag=value into three words.
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}

	if values=$(_perfreel_values "$previous" "${command[@]}"); then
		_perfreel_offer "${current##*,}" "${current%"${current##*,}"}" <<<"$values"
	elif [[ $current == -* ]]; then
		_perfreel_offer "$current" < <("${command[@]}" --help 2>/dev/null |
			sed -n 's/^  *\(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')
	fi
}

complete -o default -F _perfreel perfreel perfreel-record
