// Long broadcasts and reductions across nodes are pipelined in slabs, which need not end where a block of the type does.
// ranks: 3 7
// variant: MPIR_CVAR_NUM_CLIQUES=2 UCX_NET_DEVICES=lo
// once: the variant has its nodes.
// timeout: 120
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define EACH(at, count) for (int at = 0; at < (count); at++)

enum { COUNT = 800011 };

// It does not commute.
static void keep_left(void *left, void *right, int *count, MPI_Datatype *type) {
    (void)type;
    memcpy(right, left, *count * sizeof(int));
}

int main(void) {
    start();
    int sum = size * (size - 1) / 2, *out = allocate(COUNT * sizeof *out), *in[4];
    MPI_Datatype strided;
    MPI_Op first;
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Op_create(keep_left, 0, &first);
    EACH(which, 4) in[which] = allocate(2 * COUNT * sizeof *out);
    EACH(at, COUNT) out[at] = rank + at;
    for (int in_place = 0; in_place < 2; in_place++) {
        MPI_Request requests[3];
        const void *from = in_place ? MPI_IN_PLACE : out;
        int root = size - 1, stride = rank % 2 + 1;
#ifndef UNDERWAY // MPICH 4.0 crashes on a long reduction in place to another root.
        if (in_place) root = 0;
#endif
        EACH(which, 4) memcpy(in[which], out, COUNT * sizeof *out);
        EACH(at, COUNT) in[0][at * stride] = rank + at;
        MPI_Ibcast(in[0], stride == 1 ? COUNT : 1, stride == 1 ? MPI_INT : strided, root, WORLD, requests);
        MPI_Iallreduce(from, in[1], COUNT, MPI_INT, MPI_SUM, WORLD, requests + 1);
        MPI_Ireduce(rank == root ? from : out, in[2], COUNT, MPI_INT, MPI_SUM, root, WORLD, requests + 2);
        MPI_Allreduce(from, in[3], COUNT, MPI_INT, first, WORLD);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        EACH(at, COUNT) CHECK(in[0][at * stride] == root + at && in[1][at] == sum + size * at && in[3][at] == at);
        EACH(at, rank == root ? COUNT : 0) CHECK_EQ(in[2][at], sum + size * at);
    }
    MPI_Op_free(&first);
    MPI_Type_free(&strided);
    return finish();
}
