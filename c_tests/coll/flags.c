// Short collectives on a communicator that is used much: with ranks that are far ahead, late, wrong or gone.
// ranks: 2 5 9
#include "check.h"

#define EACH(at, count) for (int at = 0; at < (count); at++)
enum { MOST = 700 };

static MPI_Comm used(MPI_Comm comm) {
    MPI_Comm copy;
    MPI_Comm_dup(comm, &copy);
    EACH(call, 40) MPI_Barrier(copy);
    return copy;
}

static void keep_first(void *from, void *into, int *count, MPI_Datatype *type) {
    (void)type;
    EACH(at, *count) ((int *)into)[at] = ((int *)from)[at] ? ((int *)from)[at] : ((int *)into)[at];
}

static void every_call(MPI_Comm comm, int n, int round, MPI_Op first) {
    int *out = allocate(size * n * sizeof *out), *in = allocate(2 * size * n * sizeof *in), root = round % size;
    int ranks = size * (size - 1) / 2;
    EACH(at, size * n) out[at] = rank + at + round;
    MPI_Allreduce(out, in, n, MPI_INT, MPI_SUM, comm);
    EACH(at, n) CHECK_EQ(in[at], ranks + size * (at + round));
    MPI_Reduce(out, in, n, MPI_INT, first, root, comm);
    if (rank == root) EACH(at, n) CHECK_EQ(in[at], at + round);
    MPI_Scan(out, in, n, MPI_INT, MPI_SUM, comm);
    EACH(at, n) CHECK_EQ(in[at], rank * (rank + 1) / 2 + (rank + 1) * (at + round));
    MPI_Exscan(out, in, n, MPI_INT, MPI_MAX, comm);
    if (rank > 0) EACH(at, n) CHECK_EQ(in[at], rank - 1 + at + round);
    MPI_Reduce_scatter_block(out, in, n, MPI_INT, MPI_SUM, comm);
    EACH(at, n) CHECK_EQ(in[at], ranks + size * (rank * n + at + round));
    MPI_Alltoall(out, n, MPI_INT, in, n, MPI_INT, comm);
    EACH(at, size * n) CHECK_EQ(in[at], at / n + rank * n + at % n + round);

    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced), MPI_Type_commit(&spaced);
    MPI_Allgather(out, n, MPI_INT, in, n, spaced, comm);
    EACH(at, size * n) CHECK_EQ(in[2 * at], at / n + at % n + round);
    MPI_Type_free(&spaced);
    free(out), free(in);
}

// The root runs out of rounds and of bytes, and sleeps until the last rank has read them.
static void far_ahead(MPI_Comm comm) {
    char bytes[4 * MOST];
    if (rank == size - 1) usleep(30000);
    EACH(round, 300) {
        int len = round < 150 ? 8 : 1 + round * 37 % (int)sizeof bytes;
        fill(bytes, len, rank + round);
        MPI_Bcast(bytes, len, MPI_BYTE, 0, comm);
        CHECK_FILLED(bytes, len, round);
    }
    if (rank == 0) usleep(30000);
    MPI_Barrier(comm);
}

// Its root frees each communicator before the others have read the last broadcast.
static void freed_early(void) {
    EACH(round, size > 5 ? 2 : 20) {
        MPI_Comm comm = used(MPI_COMM_WORLD);
        int value = rank ? -1 : round;
        if (rank) usleep(1000);
        MPI_Bcast(&value, 1, MPI_INT, 0, comm);
        MPI_Comm_free(&comm);
        CHECK_EQ(value, round);
    }
}

#ifdef UNDERWAY // Other MPIs may hang.
static void wrong_count(MPI_Comm comm) {
    int values[2] = {1, 1}, sum = 0, one = 1;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK(MPI_Allreduce(MPI_IN_PLACE, values, 1 + (rank == 0), MPI_INT, MPI_SUM, comm) != MPI_SUCCESS);
    CHECK_EQ(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
    CHECK_EQ(sum, size);
}
#endif

int main(void) {
    start();
    MPI_Op first;
    MPI_Op_create(keep_first, 0, &first);
    MPI_Comm comm = used(MPI_COMM_WORLD);
    for (int round = 1, n = 1; n <= MOST; round++, n += 1 + n / 2) every_call(comm, n, round, first);
    far_ahead(comm);
    freed_early();
#ifdef UNDERWAY
    wrong_count(comm);
#endif
    MPI_Comm_free(&comm), MPI_Op_free(&first);
    return finish();
}
