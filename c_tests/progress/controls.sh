# Each control has its effect.
# ours: the controls are ours.
# once: it sets its own variables.
. "$SUITE/check.sh"

# under VARIABLE=VALUE... -- ARGUMENT...
under() {
    local settings=()
    while [[ $1 != -- ]]; do settings+=(-x "$1") && shift; done
    exits "${STATUS:-0}" mpiexec -n "${RANKS:-2}" "${settings[@]}" "$PROGRAM" "${@:2}"
}
report=MPIR_CVAR_PROGRESS_REPORT=1 count=MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT

under -- thread && has out 'thread 1, wake-ups 0' && lacks out 'wake-ups [1-9]'
under MPICH_ASYNC_PROGRESS=Off $report -- thread && lacks out 'thread 1' && has err 'turned the progress thread off'
under MPIR_CVAR_PROGRESS_THREAD_AFFINITY=0,0 -- thread && lacks out 'CPU 0: 0'
STATUS=nonzero under MPIR_CVAR_PROGRESS_THREAD_AFFINITY=0 -- thread && has err 'lists 1 CPUs for 2 ranks'

under $report -- wait && has err 'throttled polls +[1-9]' 'sleeps +[1-9]' 'waiting \(us\) +[1-9]'
under $report MPIR_CVAR_CH4_PROGRESS_THROTTLE=0 -- wait && has err 'throttled polls +0 ' 'sleeps +0 '
under $report $count=4000000000 -- wait && has err 'throttled polls +0 '
under $count=0 -- tests && has out 'slept: 0'
under $count=0 MPIR_CVAR_ENABLE_HEAVY_YIELD=yes -- tests && has out 'slept: 1'

under -- late 5000 && has out 'eager: 1'
under UCX_RNDV_THRESH=4k $report -- late 5000 && has out 'eager: 0' && has err '1 receives of 5000 bytes .* posted late'
under UCX_RNDV_THRESH=inf -- late 100000 && has out 'eager: 1'
under -- absent 100 && has out 'away: 0'
under UCX_TM_THRESH=64 $report -- absent 100 patiently && has out 'away: 1' && has err 'while away +100 '

RANKS=4
plans=UNDERWAY_LOG=trace algorithm=MPIR_CVAR_ALLTOALLV_INTRA_ALGORITHM
under $plans -- alltoallv && has err 'Alltoallv.* in 8 steps'
under $plans MPIR_CVAR_ALLTOALL_THROTTLE=1 -- alltoallv && has err 'Alltoallv.* in 10 steps'
under $plans -- alltoallv 1 && has err 'Recv\(0, .*Recv\(1, .*Recv\(2, '
under $plans MPIR_CVAR_ALLTOALLV_PAIRWISE_NEW=1 -- alltoallv 1 && has err 'Recv\(2, Span . area: Output.*Recv\(1, .*Recv\(0, '
under $plans $algorithm=scattered -- alltoallv 1 && has err 'Alltoallv.* in 10 steps'
under $plans $algorithm=pairwise_sendrecv_replace -- alltoallv && has err 'Alltoallv.* in 10 steps'
# These were settings of an earlier release.
under $algorithm=scattered MPIR_CVAR_COLLECTIVE_FALLBACK=error UCX_RC_MLX5_TM_ENABLE=y -- alltoallv 1 && same "$(cat err)" ""

under MPIR_CVAR_DEBUG_SUMMARY=1 UCX_TM_THRESH=2k -- none && has err 'Underway' 'UCX_TM_THRESH=2k' '3 other ranks: shared memory'
under MPIR_CVAR_ASYNC_PROGRES=0 -- none && same "$(grep -c 'did you mean MPIR_CVAR_ASYNC_PROGRESS' err)" 1
STATUS=nonzero under UCX_RNDV_THRESH=lots -- none && has err 'UCX_RNDV_THRESH=lots is not valid: use a size'
