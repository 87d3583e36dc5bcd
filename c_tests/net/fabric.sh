# libfabric is chosen as the variables and the devices say, and used as the strictest providers demand.
# ours: the choice is ours.
# once: it sets its own variables.
# timeout: 180
. "$SUITE/check.sh"
needs pkg-config unshare mount
pkg-config --atleast-version=1.17 libfabric || skip "libfabric's headers are not installed"

for name in net/exchange net/offers p2p/order progress/messages rma/hinted; do
    "$MPICC" -O1 -D_GNU_SOURCE -I"$SUITE" "$SUITE/$name.c" -o "${name#*/}" -lm
done
export UCX_NET_DEVICES=lo MPIR_CVAR_DEBUG_SUMMARY=1 FI_PROVIDER=tcp
takes() { exits 0 "${@:2}" "$BUILD/bin/mpiexec" -n 2 ./exchange && has err "1 other ranks: $1"; }
takes 'shared memory' env MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=nosuch
export MPIR_CVAR_NOLOCAL=1
takes 'tcp over lo'
takes 'ofi over lo/tcp' env MPIR_CVAR_CH4_NETMOD=OFI
MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=nosuch exits nonzero mpiexec -n 2 ./exchange && has err FI_PROVIDER=nosuch 'built with .*tcp'
exits nonzero mpiexec -n 1 -env MPIR_CVAR_CH4_NETMOD ofi ./exchange : -n 1 ./exchange && has err 'disagree on the network'
exits 0 "$BUILD/bin/underway" info && has out 'tcp.* \(ofi\): .*lo'
for provider in sockets 'udp;ofi_rxd'; do
    MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=$provider exits nonzero mpiexec -n 2 ./exchange && has err "FI_PROVIDER=$provider is refused"
done
mkdir broken strict && : >broken/libfabric.so.1
takes 'tcp over lo' env MPIR_CVAR_CH4_NETMOD=ofi LD_LIBRARY_PATH="$PWD/broken"
same "$(grep -c 'does without libfabric' err)" 1

# shellcheck disable=SC2046
cc -xc -D_GNU_SOURCE -Wall -Wextra -Werror -shared -fPIC $(pkg-config --cflags libfabric) "$SUITE/net/strict_fabric.h" -o strict/libfabric.so.1
unset FI_PROVIDER
REAL_FABRIC=$(pkg-config --variable=libdir libfabric)/libfabric.so.1
export REAL_FABRIC LD_LIBRARY_PATH=$PWD/strict STRICT_OVER=sockets STRICT_NAME=cxi
# sees RANKS VARIABLE: its value at the first query. For want of a provider the job then ends.
sees() { MPIR_CVAR_CH4_NETMOD=ofi STRICT_TELLS=$2 FI_PROVIDER=nosuch exits nonzero mpiexec -n "$1" ./exchange && grep -m1 "^$2=" err; }
cc -xc -shared -fPIC "$SUITE/net/no_watch.h" -o no_watch.so
same "$(LD_PRELOAD=$PWD/no_watch.so sees 2 FI_MR_CACHE_MONITOR)" FI_MR_CACHE_MONITOR=disabled && has err '^FI_MR_CACHE_MONITOR=$'
same "$(sees 66 FI_UNIVERSE_SIZE)" FI_UNIVERSE_SIZE=66 && has err '^FI_UNIVERSE_SIZE=$'
same "$(FI_UNIVERSE_SIZE=5 sees 2 FI_UNIVERSE_SIZE)" FI_UNIVERSE_SIZE=5
printf '#include <sys/syscall.h>\n#include <unistd.h>\nint main(void) { return syscall(SYS_userfaultfd, 1) < 0; }\n' | cc -xc - -o has_watch
./has_watch || export STRICT_NO_MONITOR=1
if unshare -rm true 2>/dev/null; then
    # shellcheck disable=SC2016
    with_device() { unshare -rm sh -c 'mount -t tmpfs none /sys/class && mkdir -p /sys/class/cxi/cxi0 && exec "$@"' - env "$@"; }
    takes 'ofi over lo/cxi' with_device
    takes 'tcp over lo' with_device UCX_TLS=tcp,sm
    takes 'tcp over lo' with_device STRICT_NAME=other UCX_NET_DEVICES=all && has err 'provider cxi, .* does without libfabric'
    takes 'tcp over lo' with_device STRICT_BROKEN=1 && has err 'fi_domain: .* does without libfabric'
fi
export MPIR_CVAR_CH4_NETMOD=ofi
for name in psm3 opx efa; do STRICT_WAIT=1 STRICT_NAME=$name takes "ofi over lo/$name"; done
exits 0 mpiexec -n 2 ./offers
ATOMICS=nic exits 0 mpiexec -n 4 ./hinted
exits 0 mpiexec -n 3 ./order
exits 0 mpiexec -n 2 ./messages
MPIR_CVAR_ASYNC_PROGRESS=0 exits 0 mpiexec -n 3 ./exchange
STRICT_ORPHAN=1 exits nonzero mpiexec -n 2 ./exchange && has err 'a link over lo/cxi has failed'
STRICT_ORPHAN=1 exits 0 mpiexec --with-ft ulfm -n 2 ./exchange
