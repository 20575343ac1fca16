# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# Completion for ralloc(1). Options come from its --help.

_ralloc() {
	local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} choices i name

	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		choices=$("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p'; echo --help; echo --version)
	elif [[ $command == run && $word != -* ]]; then
		for ((i = 2; i < COMP_CWORD; i++)); do
			[[ ${COMP_WORDS[i]} == -* ]] || return 0
		done
		choices=$(compgen -c -- "$word")
	elif [[ $word == -* ]]; then
		choices=$("$1" "$command" --help 2>/dev/null | grep -o -- '--[a-z]\+'; echo --help)
	elif [[ $command != @(ls|create) ]]; then
		choices=$("$1" ls --json 2>/dev/null | sed -n 's/^ *"name": "\([^\\]*\)"$/\1/p')
	fi

	# Not compgen -W, which would expand what is in a heap's name.
	while IFS= read -r name; do
		[[ -z $name || $name != "$word"* ]] || COMPREPLY+=("$(printf %q "$name")")
	done <<<"$choices"
}

complete -o default -F _ralloc ralloc
