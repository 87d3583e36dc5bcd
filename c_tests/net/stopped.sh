# Over verbs, a posted receive and a hinted window need no CPU at their rank. The window loses no update of ranks that contend.
# ours: the path is ours.
. "$SUITE/check.sh"
[[ -e /sys/class/infiniband/rxe0 && ${UCX_NET_DEVICES:-} == rxe0:1* ]] || skip "this needs the guest of make test-verbs"

exits 0 mpiexec -n 2 --mca osc_rdma_acc_single_intrinsic true "$PROGRAM"
"$MPICC" -O1 -I"$SUITE" "$SUITE/rma/hinted.c" -o hinted
ATOMICS=nic exits 0 mpiexec -n 4 ./hinted
ATOMICS=nic MPIR_CVAR_NOLOCAL=0 MPIR_CVAR_NUM_CLIQUES=2 exits 0 mpiexec -n 4 ./hinted
