# The time limit and an ignored Ctrl-C print the status, which also covers ranks that wait in MPI_Init.
# ours: it is our launcher.
# once: settings do not matter.
# shellcheck disable=SC2016
. "$SUITE/check.sh"

shows() { "$BUILD/bin/underway" status "$1" >said 2>&1 && grep -Eq -- "$2" said; }
late=(-n 2 "$PROGRAM" : -n 1 sleep 60)

mkdir limit init hydra
(cd limit && exits 124 mpiexec -timeout 3 -n 2 "$PROGRAM" deadlock && has err 'in MPI_Recv' '^cycle: ' 'time limit') &
others=($!)
(cd init && exits nonzero mpiexec -x MPIR_CVAR_PROGRESS_TIMEOUT=1 "${late[@]}" &&
    has err 'in MPI_Init for .* not arrived: (., |.-)?2$' 'twice MPIR_CVAR_PROGRESS_TIMEOUT=1') &
others+=($!)
if command -v mpiexec.hydra >/dev/null; then
    (cd hydra && MPIR_CVAR_PROGRESS_TIMEOUT=1 exits nonzero mpiexec.hydra -iface lo "${late[@]}" &&
        has err 'in MPI_Init' 'twice MPIR_CVAR_PROGRESS_TIMEOUT=1') &
    others+=($!)
fi

(trap '' INT && exec "$BUILD/bin/mpiexec" "${late[@]}") >out 2>err &
job=$!
eventually shows $job '^ranks 0-1 wait for 2$'
has said '^ranks 0-1 .*: in MPI_Init for' '^rank 2 .*has not called MPI_Init'
# A process id means something only on its own host.
[[ ${ACROSS_HOSTS:-} ]] || shows "$(sed -n 's/^ranks 0-1 (pids [0-9]*, \([0-9]*\)).*/\1/p' said)" '^rank 2 '
kill -INT $job && eventually grep -q '^ranks 0-1 wait for 2$' err
kill -INT $job && status=0 && { wait $job || status=$?; } && same "$status" 137

# A rank that has namespaces of its own is found. It is alone, so that it needs no peer.
if unshare -npf --mount-proc true 2>/dev/null; then
    "$BUILD/bin/mpiexec" unshare -npf --mount-proc "$PROGRAM" system 'until test -e stop; do sleep 0.02; done' >out &
    eventually shows $! '^rank 0 .*: running$' && touch stop && wait $!
fi
for job in "${others[@]}"; do wait "$job"; done
