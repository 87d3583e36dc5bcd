# With an RDMA device, verbs carry the data unless the selection says otherwise, and a low `ulimit -l` is named.
# ours: the selection is ours.
. "$SUITE/check.sh"
[[ -e /sys/class/infiniband/rxe0 && ${UCX_NET_DEVICES:-} == rxe0:1* ]] || skip "this needs the guest of make test-verbs"

"$MPICC" -O1 -I"$SUITE" "$SUITE/net/exchange.c" -o exchange
"$MPICC" -O1 -I"$SUITE" "$SUITE/net/sockets.c" -o sockets
packets() { cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts; }
# carries DEVICES ROUTE: tells whether rxe0 sent the payload.
carries() {
    local before
    before=$(packets)
    UCX_NET_DEVICES=$1 exits 0 mpiexec -n 2 -x MPIR_CVAR_DEBUG_SUMMARY=1 ./exchange
    has err "$2"
    echo $(($(packets) - before >= 4096 ? 1 : $(packets) > before ? 2 : 0))
}
same "$(carries rxe0:1 'verbs over rxe0:1')" 1
same "$(carries ^rxe1 'verbs over rxe0:1$')" 1
same "$(carries veth0 'tcp over veth0')" 0
UCX_NET_DEVICES=rxe1:1,rxe0:1 exits 0 mpiexec -n 2 -x MPIR_CVAR_PROGRESS_REPORT=1 ./exchange
has err 'rxe0:1: [0-9]+ bytes sent, 8[0-9]{6} received' 'rxe1:1: 0 bytes sent, 8388608 received'
UCX_IB_GID_INDEX=1 UCX_IB_PKEY=0x7fff UCX_IB_SL=3 UCX_IB_TRAFFIC_CLASS=106 exits 0 mpiexec -n 2 ./sockets
UCX_IB_GID_INDEX=200 exits nonzero mpiexec -n 2 ./sockets && has err 'rxe0:1, which is unusable: .*UCX_IB_GID_INDEX=200'
UCX_IB_PKEY=0x12 UCX_NET_DEVICES=all exits 0 mpiexec -n 2 -x MPIR_CVAR_DEBUG_SUMMARY=1 ./sockets && has err 'tcp over lo'
for transport in ud dc_x; do
    UCX_TLS=sm,$transport exits 0 mpiexec -n 2 -x MPIR_CVAR_DEBUG_SUMMARY=1 ./sockets
    has err 'verbs over rxe0:1'
done
# The second port carries stripes once a probe has come back.
"$MPICC" -O1 -I"$SUITE" "$SUITE/net/repeated.c" -o repeated
UCX_NET_DEVICES=all exits 0 mpiexec -n 2 -x MPIR_CVAR_PROGRESS_REPORT=1 ./repeated 1048576 8 heap
has err 'rxe0:1: .*; [0-9]{7,} of them with no copy' 'rxe1:1: .*; [0-9]{7,} of them with no copy'
"$MPICC" -O1 -I"$SUITE" "$SUITE/net/crowd.c" -o crowd
MPIR_CVAR_MAX_CONNECTIONS=4 exits 0 mpiexec -n 10 -x MPIR_CVAR_PROGRESS_REPORT=1 ./crowd && has err 'at most 4 connections'
exits 0 "$BUILD/bin/underway" info && has out 'rxe1:1 \(verbs\): RoCE'
limited() { (ulimit -l "$1" && setpriv --bounding-set -ipc_lock "$BUILD/bin/mpiexec" -n 2 ./exchange); }
exits nonzero limited 64 && has err 'ulimit -l. is 64 KiB'
exits 0 limited 8192 && has err 'cannot register .*ulimit -l'
