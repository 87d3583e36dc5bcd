# The faces: their headers, what they need and export, profiling, and what is said about foreign programs.
# ours: it is about our files.
# once: settings do not matter.
. "$SUITE/check.sh"
needs nm readelf
underway=$BUILD/bin/underway

echo '#include <mpi.h>' >header.c
echo 'int main(void) { int major, minor; return MPI_Abi_get_version(&major, &minor) || major != MPI_ABI_VERSION; }' >>header.c
"$BUILD/bin/mpicc_abi" header.c -o standard && exits 0 ./standard

declare -A own=([libmpi.so.12]='mpipriv[12c]_$|mpifcmb[59a]_$|mpirinitf_$|impi_(malloc|realloc|free)$'
    [libmpi_abi.so.1]='MPI_' [libmpi.so.40]='ompi_|OMPI_(C_|Affinity_str$|Comm_failure_inject$)|mpi_fortran_')
for library in "${!own[@]}"; do
    readelf -d "$BUILD/lib/$library" | grep NEEDED >needed
    same "$(grep -vE '\[(libc|libm|libgcc_s|libdl|libpthread|librt|ld-linux[^.]*)\.so' needed || true)" ""
    nm -D --defined-only "$BUILD/lib/$library" >exports
    same "$(grep -vE " (P?MPI[IRX]?_|${own[$library]})" exports || true)" ""
    same "$(sed -n 's/.* T MPI_//p' exports)" "$(sed -n 's/.* T PMPI_//p' exports)"
done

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
    int MPIX_Comm_ishrink(MPI_Comm);
    int status = 0;
    MPI_Init(&count, &words);
    if (count > 1) MPIX_Comm_ishrink(MPI_COMM_WORLD);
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
exits 0 "$underway" check guest && has out 'Unsupported.*: MPIX_Comm_ishrink$'

# An Open MPI from before its present ABI.
echo 'int MPI_Init(void *a, void *b) { return a != b; }' >ompi.c
cc -shared -fPIC ompi.c -o libmpi.so.20 -Wl,-soname,libmpi.so.20
echo 'int MPI_Init(void *, void *); int main(void) { return MPI_Init(0, 0); }' >foreign.c
cc foreign.c -o foreign libmpi.so.20 -Wl,-rpath,"$PWD"
exits 1 "$underway" check foreign && has out 'will not work.*libmpi.so.20'
if cc -static foreign.c ompi.c -o static 2>/dev/null; then exits 1 "$underway" check static && has out 'statically linked'; fi
exits 2 "$underway" check absent && has err 'cannot read absent'
exits nonzero env PMIX_RANK=0 ./guest && has err 'PMIx'

exits 0 "$underway" info && has out 'lo \(tcp\)' 'MPIR_CVAR_ASYNC_PROGRESS=1'
"$underway" info --markdown | diff - <(grep '^|' "$SUITE/../docs/settings.md") || fail "docs/settings.md is out of date"
