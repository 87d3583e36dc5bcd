# A rank that computes with its windows closed and its queue of connections full outlasts MPIR_CVAR_LINK_TIMEOUT.
# A host that has gone silent does not, whether bytes or a dial wait for it.
# ours: the limit is ours.
# once: it sets its own variables.
. "$SUITE/check.sh"
needs ip tc unshare

if [[ ! ${1:-} ]]; then
    unshare -rn tc qdisc add dev lo root pfifo limit 0 2>/dev/null || skip "network namespaces with queues cannot be made"
    # Each case takes seconds, so they run side by side.
    cases=()
    for case in busy silent_to_bytes silent_to_dials; do
        mkdir $case
        (cd $case && exec unshare -rn bash "$0" $case) &
        cases+=($!)
    done
    status=0
    for case in "${cases[@]}"; do wait "$case" || status=1; done
    exit $status
fi
ip link set lo up
# The kernel queues one more than this, so two of the four senders connect.
echo 1 >/proc/sys/net/core/somaxconn
echo 4096 16384 16384 >/proc/sys/net/ipv4/tcp_rmem
export MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp UCX_NET_DEVICES=lo MPIR_CVAR_ASYNC_PROGRESS=0 MPIR_CVAR_LINK_TIMEOUT=1

case $1 in
busy)
    mpiexec -n 5 "$PROGRAM" >out 2>err &
    eventually test -e sending.4
    sleep 4
    touch go.0
    wait $! || fail "a busy rank was taken for dead"
    ;;
silent_to_bytes)
    mpiexec -n 2 "$PROGRAM" >out 2>err &
    has_bytes() { awk '$4 == "01" && $5 !~ /^0*:/ { found = 1 } END { exit !found }' /proc/self/net/tcp; }
    eventually has_bytes
    # Packets for a local address that has no route any more are lost.
    ip route del local 127.0.0.1 table local && ip route replace blackhole 127.0.0.0/8 table local
    ! wait $! || fail "silence went unnoticed"
    has err 'the link to rank 0 over lo \(tcp\) has failed'
    ;;
silent_to_dials)
    tc qdisc add dev lo root pfifo limit 0
    exits nonzero mpiexec -n 2 "$PROGRAM"
    has err 'the link to rank 0 over lo \(tcp\) has failed: .* does not answer'
    ;;
esac
