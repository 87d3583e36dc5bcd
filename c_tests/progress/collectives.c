// Nonblocking collectives advance on ranks that are out of MPI.
// ours: other libraries need calls.
// ranks: 2 5
#include "progress/away.h"

int main(void) {
    enum { MOST = 200000 };
    start();
    long *out = allocate(MOST * sizeof *out), *in = allocate(MOST * sizeof *in);
    for (int round = 0; round < 2; round++) {
        int count = round ? MOST : 2;
        MPI_Request requests[3];
        MPI_Comm copy;
        for (int at = 0; at < count; at++) out[at] = at + rank;
        MPI_Iallreduce(out, in, count, MPI_LONG, MPI_SUM, MPI_COMM_WORLD, requests);
        MPI_Comm_idup(MPI_COMM_WORLD, &copy, requests + 1);
        MPI_Ibarrier(MPI_COMM_WORLD, requests + 2);
        if (rank < size - 1) stay_away_until("done", round);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        tell("done", round);
        for (int at = 0; at < count; at++) CHECK_EQ(in[at], (long)at * size + size * (size - 1) / 2);
        MPI_Barrier(copy);
        MPI_Comm_free(&copy);
    }
    return finish();
}
