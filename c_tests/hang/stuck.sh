# Cycles of waits, probes and tests, a mismatched tag, a skipped barrier and a limit are plain from the timeout's report and from `underway status`.
# ours: the reports are ours.
. "$SUITE/check.sh"

shows() { "$BUILD/bin/underway" status "$job" >out 2>&1 && grep -Eq -- "$1" out; }

# explains MISTAKE WHAT-STATUS-ADDS WHAT-BOTH-SAY...
explains() {
    exits nonzero mpiexec -n 3 -x MPIR_CVAR_PROGRESS_TIMEOUT=1 "$PROGRAM" "$1"
    has err "${@:3}" 'twice MPIR_CVAR_PROGRESS_TIMEOUT=1'
    MPIR_CVAR_DEADLOCK=ignore "$BUILD/bin/mpiexec" -n 3 "$PROGRAM" "$1" 2>/dev/null &
    job=$!
    for pattern in "${@:2}"; do eventually shows "$pattern"; done
    kill "$job"
    wait "$job" || true
}
explains cycle '^cycle: rank 0 -> rank 1 -> rank 2 -> rank 0$' 'in MPI_Recv for' 'a receive of 4 bytes from rank 0, tag 3, on MPI_COMM_WORLD'
explains tag '^rank 0 waits for 1$' 'from rank 1, tag 9' 'unmatched message: 4 bytes from rank 1, tag 8'
explains barrier '^ranks 0-1 wait for 2$' 'in MPI_Barrier for' 'have not arrived: 2$'
explains probe '^cycle: rank 0 -> rank 1' 'in MPI_Probe for' 'a message from rank 1, tag 3, on MPI_COMM_WORLD'
explains tests '^cycle: rank 0 -> rank 1 -> rank 2 -> rank 0$' 'in a loop of MPI_Test for' 'in a loop of MPI_Iprobe for'
MPIR_CVAR_UNEXPECTED_LIMIT=1m explains limit '^cycle: ' 'have reached MPIR_CVAR_UNEXPECTED_LIMIT'
exits 1 "$BUILD/bin/underway" status $$ && has err 'no rank'
