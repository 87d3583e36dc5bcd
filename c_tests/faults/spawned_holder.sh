# A spinlock whose holder is a dead rank of another job is broken.
# ours: the launcher's option is ours.
. "$SUITE/check.sh"

exits 0 mpiexec --with-ft ulfm -n 1 "$PROGRAM"
