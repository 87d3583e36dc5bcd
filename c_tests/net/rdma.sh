# Over verbs, a long put or get is done by the NIC: the only requests are a lock and an unlock from each rank.
# ours: the report is ours.
. "$SUITE/check.sh"
[[ -e /sys/class/infiniband/rxe0 && ${UCX_NET_DEVICES:-} == rxe0:1* ]] || skip "this needs the guest of make test-verbs"

exits 0 mpiexec -n 2 -x MPIR_CVAR_PROGRESS_REPORT=1 "$PROGRAM"
has err 'one-sided requests +4 '
