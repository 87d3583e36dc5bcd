# A job survives a host whose link is cut, and a death under another launcher.
# ours: it is our launcher.
# once: it sets its own variables.
# shellcheck disable=SC2016
. "$SUITE/check.sh"

cat >cut.c <<'END'
#include <mpi.h>
#include <mpi-ext.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    MPI_Comm comm, smaller;
    int rank, size, sum = 0, is_good;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);
    for (int step = 0; sum == 0 || sum > atoi(argv[1]); step++) {
        if (step == 20 && rank == size - 1 && system(argv[2])) return 1;
        is_good = MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS;
        if (!is_good) MPIX_Comm_revoke(comm);
        if (MPIX_Comm_agree(comm, &is_good) == MPI_SUCCESS && is_good) continue;
        MPIX_Comm_shrink(comm, &smaller);
        comm = smaller, sum = 0;
    }
    printf("rank %d of %d\n", rank, sum);
    return MPI_Finalize();
}
END
"$BUILD/bin/mpicc" cut.c -o cut

if command -v mpiexec.hydra >/dev/null; then
    # Hydra ends the job if it sees a signal kill a rank, and tells of any other death with SIGUSR1.
    MPIR_CVAR_ENABLE_FT=1 mpiexec.hydra -iface lo -disable-auto-cleanup -n 3 sh -c 'trap "" USR1; "$@"; true' - ./cut 2 'kill -9 $PPID' >out 2>err || true
    has out '^rank 0 of 2$' '^rank 1 of 2$'
fi

"$SUITE/../scripts/slow-links" 1 1000 true 2>/dev/null || skip "this machine cannot make hosts of namespaces"
exits 0 "$SUITE/../scripts/slow-links" 3 1000 "$BUILD/bin/mpiexec" --with-ft ulfm -genv MPIR_CVAR_LINK_TIMEOUT 2 \
    -hosts 198.18.0.1:2,198.18.0.2:2,198.18.0.3:2 ./cut 4 'ip link set eth0 down'
same "$(sort out | paste -sd,)" 'rank 0 of 4,rank 1 of 4,rank 2 of 4,rank 3 of 4'
has err 'the job goes on'
