# Completion for the stackwatch command, in bash (and in zsh after bashcompinit).
# shellcheck shell=bash

_stackwatch_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

# With no offer, bash completes file names.
_stackwatch() {
    local command=${COMP_WORDS[1]} previous=${COMP_WORDS[COMP_CWORD - 1]} i
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _stackwatch_offer -W "inspect run report dump group syscalls list doctor --help --version"
        return
    fi
    for ((i = 2; i < COMP_CWORD - 1; i++)); do
        [[ ${COMP_WORDS[i]} != -- ]] || return 0
    done
    case $command:$previous:${COMP_WORDS[COMP_CWORD]} in
    *:--:*) _stackwatch_offer -c ;;
    *:--engine:*) _stackwatch_offer -W "auto perf timer" ;;
    *:--format:* | report:-f:*)
        _stackwatch_offer -W "text folded json framemap html pprof perf sentry sqlite trace"
        ;;
    *:--weight:*) _stackwatch_offer -W "period samples" ;;
    *:--state:*) _stackwatch_offer -W "all cpu runnable blocked stopped" ;;
    # The options are read from the command's own help, so they cannot fall behind it.
    *:*:-*) _stackwatch_offer -W "$("$1" "$command" --help 2>/dev/null | grep -oE -- '--[a-z-]+')" ;;
    *:--fault-dir:* | *:--debug-dir:* | group:*)
        compopt -o filenames 2>/dev/null
        _stackwatch_offer -d
        ;;
    list:*) _stackwatch_offer -W "core uncore trace syscalls" ;;
    dump:* | inspect:inspect:*) _stackwatch_offer -W "$(cd /proc && echo [0-9]*)" ;;
    esac
}

complete -o default -F _stackwatch stackwatch
