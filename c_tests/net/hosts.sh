# Two namespaces joined by two links, under Hydra: the named link carries all, loss and delay harm nothing, and a cut ends the job.
# ours: MPICH ignores a device that it cannot use.
# once: it sets its own variables.
# timeout: 180
. "$SUITE/check.sh"
needs ip nft nsenter unshare mpiexec.mpich

if [[ ! ${INSIDE:-} ]]; then
    unshare -rn ip link add name one type veth peer name two 2>/dev/null || skip "network namespaces cannot be made"
    INSIDE=1 exec unshare -rn bash "$0"
fi
"$MPICC" -O1 -I"$SUITE" "$SUITE/net/exchange.c" -o exchange
unshare -n sleep 180 &
far=$!
trap 'kill $(jobs -p) 2>/dev/null' EXIT
is_apart() { [[ $(readlink "/proc/$far/ns/net") != "$(readlink /proc/$$/ns/net)" ]]; }
eventually is_apart
there() { nsenter -t "$far" -n "$@"; }
for side in env there; do $side ip link set lo up; done
ip link add name link0 type veth peer name link0 netns "$far"
ip link add name link1 type veth peer name link1 netns "$far"
ip addr add 192.0.2.1/24 dev link0 && there ip addr add 192.0.2.2/24 dev link0
ip addr add 2001:db8::1/64 dev link1 nodad && there ip addr add 2001:db8::2/64 dev link1 nodad
for link in link0 link1; do ip link set $link up && there ip link set $link up; done
is_up() { [[ $(ip -br link | grep -c 'link.* UP ') == 2 && $(there ip -br link | grep -c 'link.* UP ') == 2 ]]; }
eventually is_up

# Hydra starts a proxy for each host, and the far one's ranks enter the other namespace.
cat >enter <<END
#!/bin/sh
[ \$((PMI_RANK % 2)) = 0 ] || exec nsenter -t $far -n "\$@"
exec "\$@"
END
chmod +x enter
job() { timeout 100 mpiexec.mpich -launcher fork -iface lo -hosts near,far -n "$1" ./enter ./exchange "${@:2}"; }
sent() { awk -v link="$1:" '$1 == link { print int($10 / 1048576) }' /proc/self/net/dev; }

UCX_NET_DEVICES=link1 exits 0 job 2 && same "$(sent link0) $(sent link1)" "0 8"
UCX_NET_DEVICES=^link1 exits 0 job 4 && same "$(sent link0) $(sent link1)" "32 8"
UCX_NET_DEVICES=lo exits nonzero job 2 && has err 'no route'

# Two names of one machine.
UCX_NET_DEVICES=link0 exits 0 timeout 100 mpiexec.mpich -launcher fork -iface lo -hosts one,other -n 2 ./exchange
UCX_NET_DEVICES=lo exits 0 timeout 100 mpiexec.mpich -launcher fork -iface lo -hosts one,other -n 2 ./exchange

# A third link, with a delay.
if command -v wirefilter >/dev/null && [[ -w /dev/net/tun ]]; then
    # These three need an input that stays open.
    mkfifo input && exec {input}<>input
    vde_switch -t wire -s "$PWD/near" <&"$input" >/dev/null 2>&1 &
    nsenter -t "$far" -n vde_switch -t wire -s "$PWD/far" <&"$input" >/dev/null 2>&1 &
    eventually test -S near/ctl -a -S far/ctl
    wirefilter -v "$PWD/near:$PWD/far" -d 2+1 <&"$input" >/dev/null 2>&1 &
    ip addr add 198.51.100.1/24 dev wire && there ip addr add 198.51.100.2/24 dev wire
    ip link set wire up && there ip link set wire up
    UCX_NET_DEVICES=wire exits 0 job 2
    (($(sent wire) >= 8)) || fail "the delayed link carried nothing"
fi

export UCX_NET_DEVICES=link0
filter() {
    nft "flush ruleset; add table ip bad; add chain ip bad in { type filter hook input priority 0; }; add rule ip bad in iifname link0 $*"
}
ip link set link0 gso_max_segs 1 && there ip link set link0 gso_max_segs 1
filter numgen random mod 100 '<' 2 counter drop
exits 0 job 2
nft list ruleset >out && has out 'packets [1-9][0-9]+ '
nft flush ruleset
rm out
MPIR_CVAR_LINK_TIMEOUT=2 job 2 never >out 2>err &
eventually grep -qs pid out
filter drop
! wait $! || fail "a cut link went unnoticed"
has err 'the link to rank [01] over link0 \(tcp\) has failed'
