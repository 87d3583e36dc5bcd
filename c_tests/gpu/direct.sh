# GPU memory goes straight to a network only when that is asked for, and then as libfabric's manual demands.
# ours: the setting is ours.
. "$SUITE/check.sh"
[[ -z ${GPU_DRIVER:-} ]] || skip "the strict fabric reaches only the stand-in's memory"

if [[ ${UCX_NET_DEVICES:-} == rxe0:1* ]]; then
    MPIR_CVAR_GPU_DIRECT_RDMA=1 exits 0 mpiexec -n 2 "$PROGRAM" refused && has err 'cannot register GPU memory'
    exit
fi
needs pkg-config
pkg-config --atleast-version=1.17 libfabric || skip "libfabric's headers are not installed"
unset FI_PROVIDER MPIR_CVAR_CH4_NETMOD UCX_RNDV_THRESH
export MPIR_CVAR_NOLOCAL=1 UCX_NET_DEVICES=lo
ignored='cannot take GPU memory'
MPIR_CVAR_GPU_DIRECT_RDMA=1 exits 0 mpiexec -n 2 "$PROGRAM" staged && same "$(grep -c "$ignored" err)" 1

# shellcheck disable=SC2046
cc -xc -D_GNU_SOURCE -Wall -Wextra -Werror -shared -fPIC $(pkg-config --cflags libfabric) "$SUITE/net/strict_fabric.h" -o libfabric.so.1
REAL_FABRIC=$(pkg-config --variable=libdir libfabric)/libfabric.so.1
export REAL_FABRIC LD_LIBRARY_PATH=$PWD:${PROGRAM%/*} STRICT_OVER=sockets STRICT_NAME=cxi STRICT_NO_MONITOR=1 MPIR_CVAR_CH4_NETMOD=ofi
MPIR_CVAR_GPU_DIRECT_RDMA=1 exits 0 mpiexec -n 2 "$PROGRAM" staged && has err "$ignored"
export STRICT_HMEM=1
exits 0 mpiexec -n 2 "$PROGRAM" staged && lacks err .
MPIR_CVAR_CH4_OFI_ENABLE_HMEM=1 exits 0 mpiexec -n 2 "$PROGRAM" direct && lacks err .
MPIR_CVAR_GPU_DIRECT_RDMA=1 exits 0 mpiexec -n 2 "$BUILD/lib/underway/network-check" && has out 'GPU memory( +[0-9.]+){6}$'
