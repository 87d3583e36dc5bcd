// Long collectives within a node go through boards, piece by piece. Several run at once, in place or not.
// ranks: 3 5 18
// once: other passes have no more of it than coll/results has.
// timeout: 120
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define EACH(at, count) for (int at = 0; at < (count); at++)

int main(void) {
    start();
    // On 5 ranks the results are long enough to be stored around the caches.
    int n = size > 8 ? 150001 : size == 5 ? 1300007 : 300007, each = n / size, sum = size * (size - 1) / 2;
    int *out = allocate(n * sizeof *out), *in[5];
    EACH(which, 5) in[which] = allocate(n * sizeof *out);
    for (int in_place = 0; in_place < 2; in_place++) {
        MPI_Request requests[4];
        const void *from = in_place ? MPI_IN_PLACE : out;
        int root = in_place ? size - 1 : 1;
#ifndef UNDERWAY // MPICH 4.0 crashes on a long reduction in place to another root.
        if (in_place) root = 0;
#endif
        EACH(at, n) out[at] = rank + at;
        EACH(which, 5) memcpy(in[which], out, n * sizeof *out);
        memcpy(in[2] + rank * each, out, each * sizeof *out);
        MPI_Ibcast(in[0], n, MPI_INT, root, WORLD, requests);
        MPI_Iallreduce(from, in[1], n, MPI_INT, MPI_SUM, WORLD, requests + 1);
        MPI_Iallgather(from, each, MPI_INT, in[2], each, MPI_INT, WORLD, requests + 2);
        MPI_Ireduce_scatter_block(from, in[3], each, MPI_INT, MPI_SUM, WORLD, requests + 3);
        MPI_Reduce(rank == root ? from : out, in[4], n, MPI_INT, MPI_SUM, root, WORLD);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        EACH(at, n) CHECK(in[0][at] == root + at && in[1][at] == sum + size * at);
        EACH(at, each * size) CHECK_EQ(in[2][at], at / each + at % each);
        EACH(at, each) CHECK_EQ(in[3][at], sum + size * (rank * each + at));
        EACH(at, rank == root ? n : 0) CHECK_EQ(in[4][at], sum + size * at);
    }
    return finish();
}
