# Across uneven nodes, a site's figures choose the algorithms, the log names them, and each gives the right results.
# ours: the figures and the log are ours.
# once: it sets its own variables.
# timeout: 120
. "$SUITE/check.sh"

for test in coll/results coll/repeats chapters/neighbors; do "$MPICC" -I"$SUITE" "$SUITE/$test.c" -o "${test#*/}"; done
export MPIR_CVAR_NUM_CLIQUES=3 UCX_NET_DEVICES=lo UNDERWAY_LOG=underway::coll=debug

export MPIR_CVAR_NETWORK_MODEL=bandwidth:100Mbit
exits 0 mpiexec -n 7 ./results
has err 'Bcast.*, Trees .* for a predicted [0-9.]+ us' 'Allreduce.*, Direct' 'Allgatherv.*, Ring' 'Scan.*, Chain' 'ReduceScatter.*, Direct' \
    'Alltoall .*, Sliced'
MPIR_CVAR_CLIQUES_BY_BLOCK=1 exits 0 mpiexec -n 7 ./results
has err 'Reduce .*Balanced'

export MPIR_CVAR_NETWORK_MODEL=overhead:100us
exits 0 mpiexec -n 7 ./results
has err 'Gather .*, Joined' 'Alltoall .*, Joined' 'Alltoallv .*, Joined' 'Scan.*, Gathered'
exits 0 mpiexec -n 7 ./repeats
exits 0 mpiexec -n 6 ./neighbors
MPIR_CVAR_NODE_MODEL=latency:2 exits nonzero mpiexec -n 1 ./repeats
has err 'MPIR_CVAR_NODE_MODEL=latency:2 is not valid'
