// Two ranks that send each other long messages both get theirs, whichever starts first and whichever stays out of MPI.
// ours: other libraries need calls.
// variant: MPIR_CVAR_CH4_CMA_ENABLE=0
#include "progress/away.h"

enum { NOBODY = -1, ROOM = 3 << 20 };
static char *out, *in;
static int number;

static void exchange(int late, int absent, int bytes) {
    MPI_Request requests[2];
    number += 2;
    fill(out, bytes, number + rank);
    memset(in, 0, bytes);
    if (rank == late) {
        stay_away_until("started", number);
        MPI_Probe(!rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Irecv(in, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &requests[1]);
    if (rank != late) tell("started", number);
    if (rank == absent) stay_away_until("done", number);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    if (rank != absent) tell("done", number);
    CHECK_FILLED(in, bytes, number + !rank);
}

int main(void) {
    // They take two cells, five, all that a pair has, and none.
    static const int sizes[] = {16385, 70001, (2 << 20) - 1, 2 << 20, ROOM - 7};
    start();
    out = allocate(ROOM);
    in = allocate(ROOM);
    for (size_t at = 0; at < sizeof sizes / sizeof *sizes; at++)
        for (int late = NOBODY; late < 2; late++)
            for (int absent = NOBODY; absent < 2; absent++) exchange(late, absent, sizes[at]);
    return finish();
}
