# Ranks listen within the site's range of ports, and need neither a high soft `ulimit -n` nor a port for each peer.
# ours: MPICH's UCX needs more of both.
# once: it sets its own variables.
. "$SUITE/check.sh"
needs ip unshare

if [[ ! ${INSIDE:-} ]]; then
    unshare -rn true 2>/dev/null || skip "network namespaces cannot be made"
    INSIDE=1 exec unshare -rn bash "$0"
fi
ip link set lo up
export MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp UCX_NET_DEVICES=lo

# The second job finds the first one's connections lingering on its ports.
for range in UCX_TCP_PORT_RANGE=21000-21002 MPIR_CVAR_CH3_PORT_RANGE=21000:21002 MPICH_PORT_RANGE=21000:21002; do
    exits 0 mpiexec -n 3 -x "$range" "$PROGRAM"
    same "$(sort -u out | xargs)" "21000 21001 21002"
done
exits nonzero mpiexec -n 3 -x UCX_TCP_PORT_RANGE=21000-21001 "$PROGRAM"
has err 'no port of 21000-21001 is free .UCX_TCP_PORT_RANGE'

# 32 ranks make at least 496 connections, and each has 31 of them.
echo 40000 40299 >/proc/sys/net/ipv4/ip_local_port_range
exits 0 mpiexec -n 32 prlimit --nofile=40: "$PROGRAM"
exits nonzero mpiexec -n 32 prlimit --nofile=40:40 "$PROGRAM"
