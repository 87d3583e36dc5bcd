# A report names the line of a Fortran program, through each module, and of a Python script.
# ours: the reports are ours.
# once: the transport plays no part.
. "$SUITE/check.sh"
needs python3
[[ $MPIFORT ]] || skip "no Fortran compiler"

cat >script.py <<'PYTHON'
import ctypes, sys
mpi = ctypes.CDLL(sys.argv[1])
def exchange():
    mpi.MPI_Barrier(0)
mpi.MPI_Init(None, None)
exchange()
PYTHON
exits nonzero mpiexec -n 1 python3 script.py "$BUILD/lib/libmpi.so.12"
has err '^  called at exchange \(script.py:4\)'

for module in mpi mpi_f08; do
    cat >heat.f90 <<FORTRAN
program heat
  use $module
  integer :: rank, ierror, whole = 1
  real :: fraction
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  if (rank == 0) call MPI_Send(whole, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, ierror)
  if (rank == 1) call MPI_Recv(fraction, 1, MPI_REAL, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
  call MPI_Finalize(ierror)
end program
FORTRAN
    "$MPIFORT" -g heat.f90 -o heat
    exits nonzero mpiexec -n 1 ./heat && has err '^  called at .*\(heat.f90:7\)'
    exits 1 mpiexec --check -n 2 ./heat
    has err 'sent as MPI_INTEGER and received as MPI_REAL' 'MPI_Send at .*\(heat.f90:7\)' 'MPI_Recv at .*\(heat.f90:8\)'
done
