// Each collective gives the right result in its three forms, for short and long data, plain and with gaps.
// ranks: 1 2 3 6
// timeout: 240
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define EACH(at, count) for (int at = 0; at < (count); at++)

// A value is the first of `gap` integers.
static int *out, *in, gap, form;

#define RUN(name, nonblocking, ...) \
    do { \
        MPI_Request request = MPI_REQUEST_NULL; \
        if (form == 0) MPI_##name(__VA_ARGS__); \
        if (form == 1) MPI_##nonblocking(__VA_ARGS__, &request); \
        if (form == 2) MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request), MPI_Start(&request); \
        MPI_Wait(&request, MPI_STATUS_IGNORE); \
        if (form == 2) MPI_Request_free(&request); \
    } while (0)

#define EXPECT(count, value) \
    EACH(at, count) { \
        CHECK_EQ(in[at * gap], value); \
        CHECK(gap == 1 || in[at * gap + 1] == -1); \
        in[at * gap] = -1; \
    }

static int given(int from, int at) { return from * 1000003 + at; }

// Associative, but not commutative: the result is the lowest rank's value.
static void keep_left(void *left, void *right, int *count, MPI_Datatype *type) {
    (void)type;
    EACH(at, *count) ((int *)right)[at * gap] = ((int *)left)[at * gap];
}

static void check(int n, MPI_Datatype type, MPI_Op first) {
    int root = size / 2, counts[8], places[8];
    EACH(at, size) counts[at] = n, places[at] = (size - 1 - at) * n;
    EACH(at, size * n * gap) out[at] = given(rank, at / gap), in[at] = -1;
    RUN(Barrier, Ibarrier, WORLD);
    RUN(Bcast, Ibcast, rank == root ? out : in, n, type, root, WORLD);
    EXPECT(rank == root ? 0 : n, given(root, at));
    RUN(Gather, Igather, out, n, type, in, n, type, root, WORLD);
    EXPECT(rank == root ? size * n : 0, given(at / n, at % n));
    RUN(Scatterv, Iscatterv, out, counts, places, type, in, n, type, root, WORLD);
    EXPECT(n, given(root, places[rank] + at));
    RUN(Allgatherv, Iallgatherv, out, n, type, in, counts, places, type, WORLD);
    EXPECT(size * n, given(size - 1 - at / n, at % n));
    RUN(Alltoall, Ialltoall, out, n, type, in, n, type, WORLD);
    EXPECT(size * n, given(at / n, rank * n + at % n));
    EACH(at, size * n) in[at * gap] = given(rank, at);
    RUN(Alltoallv, Ialltoallv, MPI_IN_PLACE, counts, places, type, in, counts, places, type, WORLD);
    EXPECT(size * n, given(size - 1 - at / n, places[rank] + at % n));
    RUN(Reduce, Ireduce, out, in, n, type, first, root, WORLD);
    EXPECT(rank == root ? n : 0, given(0, at));
    RUN(Allreduce, Iallreduce, out, in, n, type, gap == 1 ? MPI_MAX : first, WORLD);
    EXPECT(n, given(gap == 1 ? size - 1 : 0, at));
    RUN(Scan, Iscan, out, in, n, type, gap == 1 ? MPI_SUM : first, WORLD);
    EXPECT(n, gap == 1 ? given(rank * (rank + 1) / 2, at * (rank + 1)) : given(0, at));
#ifndef UNDERWAY
    // With gaps, MPICH 4.0 overruns a buffer of its own in this one.
    if (gap > 1) return;
#endif
    RUN(Reduce_scatter, Ireduce_scatter, out, in, counts, type, first, WORLD);
    EXPECT(n, given(0, rank * n + at));
}

int main(void) {
    enum { LONG = 21001 };
    MPI_Datatype spaced;
    MPI_Op first;
    start();
    out = allocate(2 * size * LONG * sizeof *out), in = allocate(2 * size * LONG * sizeof *in);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Op_create(keep_left, 0, &first);
    for (form = 0; form < 3; form++)
        for (gap = 1; gap <= 2; gap++) check(form == gap ? LONG : 3 + 3000 * (form == 0), gap == 1 ? MPI_INT : spaced, first);
    double own = 1.0 / (rank + 3), sum, extremes[2];
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Allreduce((double[]){sum, -sum}, extremes, 2, MPI_DOUBLE, MPI_MAX, WORLD);
    CHECK(extremes[0] == -extremes[1]);
    // Beyond the standard, blocking and nonblocking calls each keep their own order.
    MPI_Request request;
    int last;
    if (rank == 0) MPI_Barrier(WORLD);
    MPI_Iallreduce(&rank, &last, 1, MPI_INT, MPI_MAX, WORLD, &request);
    if (rank != 0) MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(last, size - 1);
    MPI_Op_free(&first);
    MPI_Type_free(&spaced);
    return finish();
}
