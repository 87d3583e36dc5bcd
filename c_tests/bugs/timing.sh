# The report and the trace name call sites, and blame the right cause.
# ours: the report is ours.
# once: the transport plays no part.
. "$SUITE/check.sh"

exits 0 mpiexec -n 2 --report page.html --trace trace.json "$PROGRAM" turns
has page.html "<td>MPI_Barrier at $(at turns)<td>16<" "take turns at being late for MPI_Barrier at $(at turns)"
lacks page.html MPI_Allreduce
has trace.json "\"MPI_Barrier\".*\"site\":\"$(at turns)\""
exits 0 mpiexec -n 1 --report page.html "$PROGRAM" idle && lacks page.html 'spent [5-9][0-9]%|spent 100%'
exits 0 mpiexec -n 2 --report page.html "$PROGRAM" late && has page.html 'Rank 1 is late'
exits 3 mpiexec -n 1 --report page.html "$PROGRAM" abort && has page.html 'has not reached MPI_Finalize'
