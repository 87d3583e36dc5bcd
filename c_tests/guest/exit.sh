# MPI_Finalize works from exit handlers, destructors and callbacks, and beside threads that are still inside MPI.
# ours: other MPIs promise only some of this.
. "$SUITE/check.sh"

for way in handler destructor callback left joined; do
    exits 0 mpiexec -n 2 "$PROGRAM" "$way"
    same "$(grep -c finalized out) $way $(cat err)" "2 $way "
done
exits nonzero mpiexec -n 2 "$PROGRAM" never
has err 'without calling MPI_Finalize'
