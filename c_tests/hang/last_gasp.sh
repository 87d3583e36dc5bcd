# The launcher blames a rank that was killed, not the peer that saw their connection break first.
# ours: the messages are ours.
# once: it sets its own variables.
. "$SUITE/check.sh"

UCX_TLS=tcp UCX_NET_DEVICES=lo exits 137 mpiexec -n 2 "$PROGRAM"
has err 'rank 1 .* was killed by signal 9'
