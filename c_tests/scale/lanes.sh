# A rank's lanes go to the peers that are hot now.
# ours: lanes are ours.
# once: it is about shared memory.
. "$SUITE/check.sh"

UNDERWAY_LOG=debug exits 0 mpiexec -n 36 "$PROGRAM"
for rank in 33 34 35; do has err "rank $rank takes a lane to 0$" "rank $rank leaves its lane to 0$"; done
(($(grep -c 'takes a lane to 0$' err) < 80)) || fail "the lanes change hands all the time"
