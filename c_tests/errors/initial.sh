# The launcher sets the initial error handler.
# ours: MPICH's launcher has no such option.
# once: the transport does not matter.
. "$SUITE/check.sh"

for name in mpi_errors_return MPI_ERRORS_RETURN return; do exits 0 mpiexec -initial-errhandler $name -n 2 "$PROGRAM"; done
for name in mpi_errors_are_fatal abort; do
    exits nonzero mpiexec --initial-errhandler $name -n 1 "$PROGRAM" && has err 'fatal error in MPI_Comm_rank'
done
exits nonzero mpiexec --initial-errhandler ignore "$PROGRAM" && has err mpi_errors_return
