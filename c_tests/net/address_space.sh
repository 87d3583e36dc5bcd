# Another rank on the node costs each of the others far less than a MiB of address space.
# ours: the layout is ours.
# once: it is about shared memory.
. "$SUITE/check.sh"

# A thread's own arena is 64 MiB, and comes whenever that thread first allocates.
export MALLOC_ARENA_MAX=1
exits 0 mpiexec -n 10 "$PROGRAM" && few=$(<out)
exits 0 mpiexec -n 30 "$PROGRAM" && many=$(<out)
((few > 0 && many - few < 20 * 512)) || fail "from $few KiB to $many KiB"
