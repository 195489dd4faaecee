# shellcheck shell=bash
# Functions that ./dev shares with the tests in other distributions. They run at the top of the tree.

# Prints the names in the given lists of packages.
package_names() {
    sed 's/#.*//' "$@" | tr -s '[:space:]' '\n' | grep . | sort -u
}

# Installs those Debian packages in the given lists that are missing.
install_packages() {
    local wanted missing sudo=()
    wanted=$(package_names "$@")
    if ! command -v apt-get >/dev/null; then
        echo "No apt here. Going on; these are Debian's names for what is needed: ${wanted//$'\n'/ }"
        return
    fi
    mapfile -t missing < <(comm -23 <(echo "$wanted") <(installed_packages))
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    [[ " ${missing[*]} " != *" libunwind-dev "* ]] || explain_libunwind
    ((EUID == 0)) || sudo=(sudo)
    if ! { "${sudo[@]}" apt-get update -qq && "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null; }; then
        echo "That failed. As root, run: apt-get install ${missing[*]}" >&2
        return 1
    fi
}

# A name that another package provides counts, but for libunwind-dev: see explain_libunwind.
installed_packages() {
    dpkg-query -W -f '${db:Status-Status} ${Package} ${binary:Package} : ${Provides}\n' |
        sed -nE 's/( : .*)\blibunwind-dev\b/\1/; s/^installed //p' | tr -s ', ' '\n' | sort -u
}

# LLVM's libunwind-N-dev claims the name libunwind-dev and conflicts with that package.
explain_libunwind() {
    local llvm
    llvm=$(installed_packages | grep -xE 'libunwind-[0-9]+-dev') || return 0
    echo "${llvm//$'\n'/ } is LLVM's libunwind, which cannot unwind a copy of a stack."
    echo "The two conflict, so apt removes it, and libc++-dev if that needs it."
}

# Lists the project's files that match the given tests of find.
project_files() {
    find . \( -path ./.git -o -path ./out -o -path './build*' \) -prune -o \
        -type f \( "$@" \) -printf '%P\n' | sort
}

# Runs a command, and shows its output, less ninja's progress, only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    grep -vE '^\[[0-9]+/[0-9]+\]' <<<"$output" >&2
    return 1
}

# The package lists of the tests, but for folders that have a command of their own.
test_package_lists() {
    project_files -path './tests/*packages.txt' | grep -vE '^tests/(soak|fuzz|arm64|distros)/'
}

# Runs ctest in a build folder, then lists every case that a passing program skipped.
run_tests() {
    local status=0 build=$1
    shift
    (cd "$build" && ctest -j2 --output-on-failure --no-tests=error "$@") || status=$?
    awk '/^[0-9]+\/[0-9]+ Test: / { test = $3 }
         /SKIP|\.\.\. skipped|skipped=/ && !/listed below|SKIPPED TEST/ && !seen[test $0]++ {
             print "skipped in " test ": " $0
         }' "$build/Testing/Temporary/LastTest.log"
    return "$status"
}
