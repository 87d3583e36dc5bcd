# Every constant, size and offset is the same under MPICH's header, and a binary built with that header runs here.
# ours: it compares us with MPICH.
# once: settings do not matter.
. "$SUITE/check.sh"
needs mpicc.mpich

# A later MPICH has names, and a version, that this one lacks.
{
    echo '#include <mpi.h>'
    echo '#include <stddef.h>'
    echo '#include <stdio.h>'
    printf '%s\n' '#define SHOW(it) printf("%s %ld\n", #it, (long)(it));'
    echo 'int main(void) {'
    mpicc.mpich -E -dD -include mpi.h -xc /dev/null | grep -ow 'MPI[A-Z0-9_]*' | sort -u >theirs
    sed -nE 's/^#define (MPI_[A-Z0-9_]+) .*/\1/p' "$BUILD/include/mpi.h" | grep -vE 'VERSION$|DUP_FN|^MPI_INCLUDED' | sort -u |
        comm -12 - theirs | sed 's/.*/SHOW(&)/'
    for type in Aint Count Offset Fint Comm File Request Status F08_status; do echo "SHOW(sizeof(MPI_$type))"; done
    for field in SOURCE TAG ERROR; do echo "SHOW(offsetof(MPI_Status, MPI_$field))"; done
    echo 'return 0; }'
} >values.c
"$MPICC" values.c -o ours
mpicc.mpich values.c -o mpich
./ours >ours.txt
./mpich >mpich.txt
(($(wc -l <ours.txt) > 270)) || fail "too few values"
# Debian's MPICH was configured without these two types.
diff <(grep -vE 'MPI_INTEGER16|MPI_REAL2 ' ours.txt) <(grep -vE 'MPI_INTEGER16|MPI_REAL2 ' mpich.txt) || fail "values differ"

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
