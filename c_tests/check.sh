# shellcheck shell=bash
# Checks for the shell tests, which begin with `. "$SUITE/check.sh"` and run in an empty folder.
set -eu

fail() {
    echo "${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $*"
    tail -n 12 out err 2>/dev/null
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# Skips the test unless these commands exist.
needs() {
    local name
    for name; do command -v "$name" >/dev/null || skip "$name is not installed"; done
}

# The launcher of the MPI under test.
mpiexec() {
    local launcher
    read -ra launcher <<<"$MPIEXEC"
    command "${launcher[@]}" "$@"
}

# exits STATUS COMMAND...: runs it into the files `out` and `err`. STATUS is a number, or `nonzero`.
exits() {
    local expected=$1 status=0
    shift
    "$@" >out 2>err || status=$?
    [[ $status == "$expected" || ($expected == nonzero && $status != 0) ]] || fail "status $status, not $expected: $*"
}

# has FILE PATTERN...: each extended regular expression matches a line.
has() {
    local file=$1 pattern
    shift
    for pattern; do grep -Eq -- "$pattern" "$file" || fail "$file lacks /$pattern/"; done
}

lacks() { ! grep -Eq -- "$2" "$1" || fail "$1 has /$2/"; }

same() { [[ $1 == "$2" ]] || fail "got '$1', not '$2'"; }

# Waits up to 20 s for a command to succeed.
eventually() {
    local deadline=$((SECONDS + 20))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never true: $*"
        sleep 0.02
    done
}

# at MARK: a pattern for the place in the test's C source whose line ends with the comment `// MARK`.
at() { echo "[a-z_]+ \\(${PROGRAM##*/}.c:$(grep -n -m1 "// $1\$" "$SUITE/bugs/${PROGRAM##*/}.c" | cut -d: -f1)\\)"; }
