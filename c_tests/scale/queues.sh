# Ten times as many requests and messages take about ten times as many instructions, and not a hundred times.
# ours: it is a promise of ours.
# once: it has one rank.
# timeout: 200
. "$SUITE/check.sh"
needs valgrind

instructions() {
    MPIR_CVAR_ASYNC_PROGRESS=0 exits 0 valgrind --tool=callgrind --callgrind-out-file=/dev/null "$PROGRAM" "$1"
    sed -n 's/.*Collected : //p' err
}
none=$(instructions 0) few=$(instructions 1500) many=$(instructions 15000)
echo "$none, $few and $many instructions"
((many - none < 14 * (few - none)))
