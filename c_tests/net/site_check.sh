# `underway check-network` takes every path on each network that is there, and says which are not.
# ours: the command is ours.
# once: it sets its own variables.
. "$SUITE/check.sh"

export UCX_NET_DEVICES=lo
exits 1 "$BUILD/bin/underway" check-network && has out 'needs one rank on each of two nodes'
MPIR_CVAR_NOLOCAL=1 FI_PROVIDER=nosuch exits 0 "$BUILD/bin/underway" check-network
has out '^TCP: passed' 'GPU memory: (passed|not available, for want)' '^verbs: not available' '^libfabric: not available' 'tcp over lo' 'put or get( +[0-9.]+){6}$' 'threads +right'
