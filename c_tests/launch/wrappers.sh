# A rank joins its job whatever a wrapper has dropped on the way, or it stops and says why.
# ours: it is our launcher.
# once: settings do not matter.
# shellcheck disable=SC2016
. "$SUITE/check.sh"

export PROGRAM
joined() { same "$(sort -u out | paste -sd,)" '0 of 2,1 of 2'; }

exits 0 mpiexec -n 2 "$PROGRAM" wrap '$PROGRAM' && joined
exits 0 mpiexec -n 2 env -i "$PROGRAM" && joined
exits 0 mpiexec -n 2 "$PROGRAM" wrap 'env -i $PROGRAM' && joined
exits 0 mpiexec -n 2 sh -c '$PROGRAM && $PROGRAM wrap $PROGRAM && $PROGRAM' && joined && same "$(wc -l <out)" 6
exits 0 mpiexec -n 2 env -u PMI_FD -u PMI_RANK -u PMI_SIZE "$PROGRAM" && same "$(sort -u out)" '0 of 1'

# One rank, since this is about reaching the launcher and not the peers.
if unshare -rnpf --mount-proc true 2>/dev/null; then
    exits 0 mpiexec -n 1 unshare -rnpf --mount-proc "$PROGRAM" && same "$(cat out err)" '0 of 1'
    exits 0 mpiexec -n 1 "$PROGRAM" wrap 'unshare -rpf --mount-proc $PROGRAM' && same "$(cat out err)" '0 of 1'
    exits nonzero mpiexec -n 2 "$PROGRAM" wrap 'unshare -rn $PROGRAM' && has err 'closed PMI_FD' && lacks out ' of '
fi

command -v mpiexec.hydra >/dev/null || exit 0
export MPIEXEC="mpiexec.hydra -iface lo"
exits nonzero mpiexec -n 1 "$PROGRAM" wrap 'exec $PROGRAM' && has err 'must keep it open' && lacks out ' of 1'
exits nonzero mpiexec -n 1 env -i "$PROGRAM" && has err 'removed PMI_FD' && lacks out ' of 1'
exits 0 mpiexec -pmi-port -n 2 "$PROGRAM" wrap '$PROGRAM' && joined
