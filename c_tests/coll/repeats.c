// A collective that repeats an earlier one's shape uses its own buffers and operation, and is checked like the first.
// ranks: 1 2 5
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define EACH(at, count) for (int at = 0; at < (count); at++)

static void results(int n, int round) {
    int *out = allocate(n * sizeof *out), *in = allocate(n * sizeof *in), root = round % 2 * (size - 1);
    EACH(at, n) out[at] = rank + at + round;
    MPI_Barrier(WORLD);
    MPI_Allreduce(out, in, n, MPI_INT, round % 2 ? MPI_MAX : MPI_MIN, WORLD);
    EACH(at, n) CHECK_EQ(in[at], root + at + round);
    EACH(at, n) CHECK_EQ(out[at], rank + at + round);
    MPI_Allreduce(MPI_IN_PLACE, out, n, MPI_INT, MPI_SUM, WORLD);
    EACH(at, n) CHECK_EQ(out[at], size * (size - 1) / 2 + size * (at + round));
    fill(in, n * sizeof *in, rank + round);
    MPI_Bcast(in, n, MPI_INT, root, WORLD);
    CHECK_FILLED(in, n * sizeof *in, root + round);
    free(out), free(in);
}

// Every other round keeps the counts, and moves the blocks.
static void exchange(int n, int round) {
    int room = n + 2, counts[size], from[size], to[size];
    int *out = allocate(size * room * sizeof *out), *in = allocate(size * room * sizeof *in);
    EACH(peer, size) {
        counts[peer] = n + (rank + peer + round / 2) % 3;
        from[peer] = (peer + round) % size * room, to[peer] = (size - 1 - (peer + round) % size) * room;
        EACH(at, room) out[from[peer] + at] = at + 7 * rank + 100 * peer + round, in[to[peer] + at] = -1;
    }
    MPI_Alltoallv(out, counts, from, MPI_INT, in, counts, to, MPI_INT, WORLD);
    EACH(peer, size) EACH(at, room) {
        CHECK_EQ(in[to[peer] + at], at < counts[peer] ? at + 7 * peer + 100 * rank + round : -1);
    }
    free(out), free(in);
}

static void exchange_refusals(MPI_Comm self) {
    int out[2] = {5, 6}, in[2] = {0, 0}, zero = 0, one = 1, two = 2, negative = -1;
    MPI_Alltoallv(out, &one, &zero, MPI_INT, in, &one, &one, MPI_INT, self);
    CHECK(in[0] == 0 && in[1] == 5);
    CHECK_ERROR(MPI_Alltoallv(out, &one, &zero, MPI_INT, out, &one, &zero, MPI_INT, self), ALIASED);
    CHECK_ERROR(MPI_Alltoallv(out, &one, &zero, MPI_INT, NULL, &one, &zero, MPI_INT, self), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Alltoallv(out, &negative, &zero, MPI_INT, in, &one, &one, MPI_INT, self), MPI_ERR_COUNT);
#ifdef UNDERWAY  // MPICH follows these null pointers.
    CHECK_ERROR(MPI_Alltoallv(out, &one, &zero, MPI_INT, NULL, &one, &one, MPI_INT, self), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Alltoallv(NULL, &one, &one, MPI_SHORT_INT, in, &one, &zero, MPI_SHORT_INT, self), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Alltoallv(out, &one, NULL, MPI_INT, in, &one, &one, MPI_INT, self), MPI_ERR_ARG);
#endif
    EACH(round, 2) {
        CHECK_ERROR(MPI_Alltoallv(out, &two, &zero, MPI_INT, in, &one, &zero, MPI_INT, self), MPI_ERR_TRUNCATE);
    }
    CHECK_EQ(in[1], 5);
}

static void refusals(void) {
    float values[2] = {1, 1}, sum;
    MPI_Allreduce(values, &sum, 1, MPI_FLOAT, MPI_SUM, WORLD);
    CHECK(sum == size);
    CHECK_ERROR(MPI_Allreduce(values, values, 1, MPI_FLOAT, MPI_SUM, WORLD), ALIASED);
    CHECK_ERROR(MPI_Allreduce(values, NULL, 1, MPI_FLOAT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allreduce(values, &sum, 1, MPI_FLOAT, MPI_BXOR, WORLD), MPI_ERR_OP);
    CHECK_ERROR(MPI_Allreduce(values, &sum, 1, MPI_FLOAT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    CHECK_ERROR(MPI_Bcast(values, 1, MPI_FLOAT, size, WORLD), MPI_ERR_ROOT);
    if (size != 2) return;
    values[0] = values[1] = (float)rank;
    CHECK_ERROR(MPI_Bcast(values, 2 - rank, MPI_FLOAT, 0, WORLD), rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK(values[1] == rank);
    CHECK_ERROR(MPI_Bcast(values, 1 + rank, MPI_FLOAT, 0, WORLD), rank ? MPI_ERR_OTHER : MPI_SUCCESS);
}

int main(void) {
    static const int counts[] = {0, 1, 9, 3000, 70001};
    start();
    EACH(at, LENGTH(counts)) EACH(round, 5) results(counts[at], round);
    EACH(at, LENGTH(counts)) EACH(round, 5) exchange(counts[at], round);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    EACH(round, 3) refusals();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    EACH(round, 3) exchange_refusals(MPI_COMM_SELF);
    return finish();
}
