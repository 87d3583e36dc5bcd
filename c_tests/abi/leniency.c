// What the standard forbids and an original accepts, its face accepts too. The standard's face refuses it.
// ranks: 1 3
// variant: MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self MPIR_CVAR_CH4_NETMOD=ucx UCX_NET_DEVICES=lo
#include "chapters/chapter.h"

#define WORLD MPI_COMM_WORLD
#define INTS(...) ((int[]){__VA_ARGS__})

// The call succeeds on the faces that are marked, and gives this class on the others. True if it has succeeded.
#define ACCEPTED(mpich, open_mpi, call, class) \
    ({ \
        CHECK_ERROR(call, BY_ABI(mpich, 0, open_mpi) ? MPI_SUCCESS : (class)); \
        BY_ABI(mpich, 0, open_mpi); \
    })

static void grids(void) {
    int place = -7, dims[2] = {1, 2}, periods[2], coords[2];
    MPI_Comm grid = WORLD;
    if (ACCEPTED(1, 1, MPI_Cart_map(WORLD, 2, INTS(3, 0), INTS(0, 0), &place), MPI_ERR_DIMS))
        CHECK_EQ(place, BY_ABI(MPI_UNDEFINED, 0, rank));
    if (ACCEPTED(1, 0, MPI_Cart_create(WORLD, 2, INTS(0, 3), INTS(0, 0), 0, &grid), MPI_ERR_DIMS)) CHECK(grid == MPI_COMM_NULL);
    ACCEPTED(1, 0, MPI_Dims_create(6, 2, dims), MPI_ERR_DIMS);
    CHECK(dims[0] == 1 && dims[1] == 2);
    CHECK_ERROR(MPI_Dims_create(7, 2, dims), MPI_ERR_DIMS);

    MPI_Cart_create(WORLD, 2, INTS(size, 1), INTS(0, 0), 0, &grid);
    ERASE(dims);
    if (ACCEPTED(1, 1, MPI_Cart_get(grid, 1, dims, periods, coords), MPI_ERR_ARG))
        CHECK(dims[0] == size && dims[1] == BY_ABI(1, 0, -1));
    ERASE(coords);
    if (ACCEPTED(0, 1, MPI_Cart_coords(grid, rank, 1, coords), MPI_ERR_ARG)) CHECK(coords[0] == rank && coords[1] == -1);
    MPI_Comm_free(&grid);
}

// A line of ranks, whose ends have MPI_PROC_NULL beside them.
static int beside(int of, int step) { return of + step < 0 || of + step >= size ? MPI_PROC_NULL : of + step; }

static void exchange_along(MPI_Comm line) {
    int got[2] = {-7, -7};
    MPI_Neighbor_alltoall(INTS(10 * rank, 10 * rank + 1), 1, MPI_INT, got, 1, MPI_INT, line);
    CHECK_EQ(got[0], rank == 0 ? -7 : 10 * (rank - 1) + 1);
    CHECK_EQ(got[1], rank == size - 1 ? -7 : 10 * (rank + 1));
    MPI_Comm_free(&line);
}

static void graphs(void) {
    int near[2] = {beside(rank, -1), beside(rank, 1)}, in[2], out[2], weights[2], index[MAX_RANKS], edges[2 * MAX_RANKS];
    MPI_Comm line;
    int code = MPI_Dist_graph_create_adjacent(WORLD, 1, INTS(MPI_PROC_NULL), INTS(1), 0, near, near, MPI_INFO_NULL, 0, &line);
    if (ACCEPTED(1, 1, code, MPI_ERR_RANK)) {
        MPI_Comm_free(&line);
        MPI_Dist_graph_create_adjacent(WORLD, 2, near, INTS(1, 2), 2, near, INTS(3, 4), MPI_INFO_NULL, 0, &line);
        MPI_Dist_graph_neighbors(line, 2, in, weights, 2, out, weights);
        CHECK(!memcmp(in, near, sizeof in) && !memcmp(out, near, sizeof out) && weights[1] == 4);
        exchange_along(line);
    }
    for (int node = 0; node < size; node++)
        index[node] = 2 * node + 2, edges[2 * node] = beside(node, -1), edges[2 * node + 1] = beside(node, 1);
    if (ACCEPTED(0, 1, MPI_Graph_create(WORLD, size, index, edges, 0, &line), MPI_ERR_ARG)) {
        MPI_Graph_neighbors(line, rank, 2, in);
        MPI_Graph_get(line, size, 2, index, out);
        CHECK(!memcmp(in, near, sizeof in) && out[0] == MPI_PROC_NULL);
        exchange_along(line);
    }
    code = MPI_Dist_graph_create_adjacent(WORLD, 1, &rank, INTS(-5), 1, &rank, INTS(-5), MPI_INFO_NULL, 0, &line);
    if (ACCEPTED(1, 0, code, MPI_ERR_ARG)) {
        MPI_Dist_graph_neighbors(line, 1, in, weights, 1, out, weights + 1);
        CHECK(weights[0] == -5 && weights[1] == -5);
        MPI_Comm_free(&line);
    }
}

// Each request completes before its epoch ends, whichever kind that is.
static void requests_in_active_epochs(int count, int is_fence) {
    int *cells = allocate(3 * count * sizeof(int)), *sent = allocate(count * sizeof(int)), *got = allocate(count * sizeof(int));
    int before = -1;
    MPI_Win win;
    MPI_Group all;
    MPI_Request requests[4];
    for (int at = 0; at < count; at++) cells[at] = 100 * rank + at, sent[at] = rank + at;
    MPI_Win_create(cells, 3 * count * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_get_group(win, &all);
    ACCEPTED(1, 1, MPI_Put(sent, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Rget(got, 1, MPI_INT, right(), 0, 1, MPI_INT, win, requests), MPI_ERR_RMA_SYNC);

    if (is_fence) MPI_Win_fence(0, win);
    else MPI_Win_post(all, 0, win), MPI_Win_start(all, 0, win);
    int accepted = ACCEPTED(1, 1, MPI_Rget(got, count, MPI_INT, right(), 0, count, MPI_INT, win, requests), MPI_ERR_RMA_SYNC);
    if (accepted) {
        CHECK(!MPI_Rput(sent, count, MPI_INT, right(), count, count, MPI_INT, win, requests + 1));
        CHECK(!MPI_Rget_accumulate(sent, 1, MPI_INT, &before, 1, MPI_INT, right(), 2 * count, 1, MPI_INT, MPI_SUM, win, requests + 2));
        CHECK(!MPI_Raccumulate(sent, count, MPI_INT, right(), 2 * count, count, MPI_INT, MPI_SUM, win, requests + 3));
        CHECK(!MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
        for (int at = 0; at < count; at++) CHECK_EQ(got[at], 100 * right() + at);
        CHECK_EQ(before, 0);
        memset(sent, 0xff, count * sizeof(int));
    }
    CHECK(is_fence ? !MPI_Win_fence(0, win) : !MPI_Win_complete(win) && !MPI_Win_wait(win));
    for (int at = 0; accepted && at < count; at++) {
        CHECK_EQ(cells[count + at], left() + at);
        CHECK_EQ(cells[2 * count + at], (at == 0 ? 2 : 1) * left() + at);
    }
    MPI_Group_free(&all);
    MPI_Win_free(&win);
    free(cells), free(sent), free(got);
}

static void error_fields(void) {
    enum { WAITALL, TESTALL, WAITSOME, TESTSOME, UNTOUCHED = 12345 };
    for (int call = WAITALL; call <= TESTSOME; call++) {
        int got, done = 0, index;
        MPI_Request request;
        MPI_Status status = {.MPI_ERROR = UNTOUCHED};
        MPI_Irecv(&got, 1, MPI_INT, left(), call, WORLD, &request);
        MPI_Send(&rank, 1, MPI_INT, right(), call, WORLD);
        if (call == WAITALL) MPI_Waitall(1, &request, &status);
        if (call == WAITSOME) MPI_Waitsome(1, &request, &done, &index, &status);
        while (call == TESTALL && !done) MPI_Testall(1, &request, &done, &status);
        while (call == TESTSOME && !done) MPI_Testsome(1, &request, &done, &index, &status);
        CHECK_EQ(status.MPI_TAG, call);
        CHECK_EQ(status.MPI_ERROR, BY_ABI(call == WAITALL, 0, 1) ? MPI_SUCCESS : UNTOUCHED);
    }
}

static void uncommitted_types(void) {
    int bytes = 0;
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    ACCEPTED(1, 0, MPI_Send(&bytes, 0, pair, MPI_PROC_NULL, 0, WORLD), MPI_ERR_TYPE);
    if (ACCEPTED(0, 1, MPI_Pack_size(3, pair, WORLD, &bytes), MPI_ERR_TYPE)) CHECK_EQ(bytes, 24);
    MPI_Type_free(&pair);
}

int main(void) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    start();
    return_errors();
    grids();
    graphs();
    for (int is_fence = 0; is_fence < 2; is_fence++) {
        requests_in_active_epochs(1, is_fence);
        requests_in_active_epochs(50000, is_fence);
    }
    error_fields();
    uncommitted_types();
    if (ACCEPTED(1, 0, MPI_Error_string(-1, text, &length), MPI_ERR_ARG)) CHECK(length > 0);
    return finish();
}
