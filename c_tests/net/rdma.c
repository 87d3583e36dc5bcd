// Puts and gets 1 MiB, for `rdma.sh`.
#include "check.h"

int main(void) {
    enum { BYTES = 1 << 20 };
    MPI_Win win;
    start();
    char *own = allocate(BYTES), *out = fill(allocate(BYTES), BYTES, rank), *in = allocate(BYTES);
    MPI_Win_create(own, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, !rank, 0, win);
    MPI_Put(out, BYTES, MPI_BYTE, !rank, 0, BYTES, MPI_BYTE, win);
    MPI_Win_flush(!rank, win);
    MPI_Get(in, BYTES, MPI_BYTE, !rank, 0, BYTES, MPI_BYTE, win);
    MPI_Win_unlock(!rank, win);
    CHECK_FILLED(in, BYTES, rank);
    MPI_Win_free(&win);
    CHECK_FILLED(own, BYTES, !rank);
    return finish();
}
