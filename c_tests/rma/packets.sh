# On the message path, a fetch-and-op and its flush are one request and one reply, with one origin or with eight.
# ours: the report is ours.
. "$SUITE/check.sh"

for origins in 1 8; do
    exits 0 mpiexec -n $((origins + 1)) -x MPIR_CVAR_RMA_FORCE_MESSAGES=1 -x MPIR_CVAR_PROGRESS_REPORT=1 "$PROGRAM"
    has err "one-sided requests +${origins}00 " "one-sided replies +${origins}00 "
done
