# With no option, a deadlock, a mismatch, a bad argument and a crash each name their lines, and what only looks like a deadlock passes.
# ours: the reports are ours.
# timeout: 90
. "$SUITE/check.sh"
ulimit -c 0

# These take seconds each, so they run at once.
apart() {
    mkdir "$1"
    (cd "$1" && "$1") &
    jobs+=($!)
}
ring() {
    exits 1 mpiexec -n 12 "$PROGRAM" ring
    has err 'deadlock: rank 0 -> rank 1 -> .* -> rank 11 -> rank 0$' "^ranks 3-11: in MPI_Recv for .* at $(at ring)"
}
barrier() {
    exits 1 mpiexec -n 4 "$PROGRAM" barrier
    has err 'deadlock: ' "^rank 0: in MPI_Ssend for .* at $(at ssend)" "in MPI_Barrier for .* at $(at barrier)"
}
locks() { exits 1 mpiexec -n 2 "$PROGRAM" locks && has err 'deadlock: ' "in MPI_Win_fence for .* at $(at fence)"; }
thread() { exits 0 mpiexec -n 2 "$PROGRAM" thread && lacks err .; }
slow() { exits 0 mpiexec -n 3 "$PROGRAM" slow && lacks err .; }
reported() {
    MPIR_CVAR_DEADLOCK=report "$BUILD/bin/mpiexec" -n 2 "$PROGRAM" ring 2>err &
    eventually grep -q 'deadlock: rank 0 -> rank 1 -> rank 0' err
    kill -TERM $!
    wait $! || true
    has err 'ended by SIGTERM' "^rank 1 \(pid [0-9]+\).*: in MPI_Recv for .* at $(at ring)"
}
jobs=()
for name in ring barrier locks thread slow reported; do apart "$name"; done

exits nonzero mpiexec -n 2 "$PROGRAM" functions
has err 'do not match: .*MPI_Allreduce with MPI_SUM' 'do not match: .*MPI_Bcast with root 0'
exits nonzero mpiexec -n 2 "$PROGRAM" operations && has err 'do not match: .*MPI_SUM' 'do not match: .*MPI_MAX'
exits nonzero mpiexec -n 2 "$PROGRAM" roots && has err 'do not match: .*root 0' 'do not match: .*root 1'
exits nonzero mpiexec -n 1 "$PROGRAM" argument && has err "^  called at $(at argument)"
exits nonzero "$PROGRAM" argument && has err "^  called at $(at argument)"
exits 134 env MPIR_CVAR_COREDUMP_ON_ABORT=1 "$PROGRAM" argument
exits 139 mpiexec -n 1 "$PROGRAM" crash && has err 'crashed with SIGSEGV' "^  in $(at crash)" "^  in $(at main)"
exits 139 "$PROGRAM" crash && has err "^  in $(at crash)"
exits 42 mpiexec -n 1 "$PROGRAM" handled && lacks err crashed
exits 139 mpiexec -n 2 "$PROGRAM" unmapped && has err 'the progress thread used the buffer of MPI_Irecv'
for job in "${jobs[@]}"; do wait "$job"; done
