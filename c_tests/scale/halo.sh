# On a node of 128 ranks, each gets a lane to all of its 26 neighbours, and keeps it.
# ours: lanes are ours.
# once: it is about shared memory.
# timeout: 120
. "$SUITE/check.sh"

UNDERWAY_LOG=debug exits 0 mpiexec -n 128 "$PROGRAM"
sort -u out >wanted
same "$(wc -l <wanted)" $((128 * 26))
same "$(grep -o 'local rank [0-9]* takes a lane to [0-9]*$' err | sort -u | comm -13 - wanted | head -3)" ""
lacks err 'leaves its lane'
