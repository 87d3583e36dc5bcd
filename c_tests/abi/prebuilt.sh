# Binaries that were built with MPICH run here, by each way in.
# ours: it runs MPICH's programs on us.
# once: settings do not matter.
. "$SUITE/check.sh"
needs mpicc.mpich

mpicc.mpich -w -I"$SUITE" "$SUITE/p2p/requests.c" -o prebuilt
exits 0 mpiexec -n 2 -x MPIR_CVAR_DEBUG_SUMMARY=1 ./prebuilt && has err Underway
exits 0 env LD_PRELOAD="$BUILD/lib/libmpi.so.12" MPIR_CVAR_DEBUG_SUMMARY=1 mpiexec.mpich -iface lo -n 2 ./prebuilt && has err Underway
exits 0 env LD_PRELOAD="$BUILD/lib/libmpi.so.12" mpiexec.mpich -iface lo -pmi-port -n 2 ./prebuilt
exits 0 "$BUILD/bin/underway" check prebuilt && has out 'MPICH ABI' 'All of them are supported' 'mpiexec -n 2 prebuilt'

if command -v gfortran >/dev/null; then
    mpifort.mpich -w "$SUITE/fortran/include.f" -o fortran
    cat >f08.f90 <<'END'
use mpi_f08
integer :: total = 1
call MPI_Init()
call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
call MPI_Finalize()
if (total /= 2) error stop
end
END
    mpifort.mpich f08.f90 -o f08
    for program in fortran f08; do exits 0 mpiexec -n 2 -x LD_BIND_NOW=1 ./$program; done
fi
