# The library's face: its header, what it needs and exports, profiling, and what it says about foreign programs.
# ours: it is about our files.
# once: settings do not matter.
. "$SUITE/check.sh"
needs nm readelf
library=$BUILD/lib/libmpi.so.12 underway=$BUILD/bin/underway

echo '#include <mpi.h>' >header.c
cc -std=c99 -pedantic -Wall -Wextra -Werror -I"$BUILD/include" -fsyntax-only header.c
if command -v c++ >/dev/null; then c++ -xc++ -pedantic -Wall -Wextra -Werror -I"$BUILD/include" -fsyntax-only header.c; fi

readelf -d "$library" | grep NEEDED >needed
same "$(grep -vE '\[(libc|libm|libgcc_s|libdl|libpthread|librt|ld-linux[^.]*)\.so' needed || true)" ""
nm -D --defined-only "$library" >exports
same "$(grep -vE ' (P?MPI[IRX]?_|mpipriv[12c]_$|mpifcmb[59a]_$|mpirinitf_$|impi_(malloc|realloc|free)$)' exports || true)" ""
same "$(sed -n 's/.* T MPI_//p' exports)" "$(sed -n 's/.* T PMPI_//p' exports)"

cat >profiler.c <<'END'
#include <mpi.h>
#include <stdio.h>
int MPI_Barrier(MPI_Comm comm) { return puts("barrier"), PMPI_Barrier(comm); }
END
cat >guest.c <<'END'
#include <mpi.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
    int status = 0;
    MPI_Init(&count, &words);
    if (count > 1) MPI_Comm_join(0, &status);
    MPI_Send(&count, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (fork() == 0) exit(0);
    wait(&status);
    return status || system("true") || MPI_Barrier(MPI_COMM_WORLD) || MPI_Finalize();
}
END
"$MPICC" -shared -fPIC profiler.c -o profiler.so
"$MPICC" guest.c -o guest
exits 0 mpiexec -n 2 -x LD_PRELOAD="$PWD/profiler.so" ./guest
same "$(cat out err | tr -d '\n')" barrierbarrier
exits 0 "$underway" check guest && has out 'Unsupported.*: MPI_Comm_join$'

# A stand-in for Open MPI: its soname, and the object behind its MPI_COMM_WORLD.
echo 'char ompi_mpi_comm_world[8]; int MPI_Init(void *a, void *b) { return a != b; }' >ompi.c
cc -shared -fPIC ompi.c -o libmpi.so.40 -Wl,-soname,libmpi.so.40
echo 'extern char ompi_mpi_comm_world[]; int MPI_Init(void *, void *); int main(void) { return MPI_Init(0, 0) + *ompi_mpi_comm_world; }' >foreign.c
cc foreign.c -o foreign libmpi.so.40 -Wl,-rpath,"$PWD"
exits 1 "$underway" check foreign && has out 'will not work.*Open MPI'
exits nonzero mpiexec -n 1 ./foreign && has err 'built for Open MPI'
if cc -static foreign.c ompi.c -o static 2>/dev/null; then exits 1 "$underway" check static && has out 'statically linked'; fi
exits 2 "$underway" check absent && has err 'cannot read absent'
exits nonzero env PMIX_RANK=0 ./guest && has err 'PMIx'

exits 0 "$underway" info && has out 'lo \(tcp\)' 'MPIR_CVAR_ASYNC_PROGRESS=1'
"$underway" info --markdown | diff - <(grep '^|' "$SUITE/../docs/settings.md") || fail "docs/settings.md is out of date"
