// Memory and mappings do not grow with a flood of one-sided operations, with orphaned messages, or with small windows.
// ours: these are promises of ours.
// timeout: 120
// libfabric's rxm grows its pools by 1,024 buffers at a time, which are 16 KiB unless it is told otherwise.
// env: FI_OFI_RXM_BUFFER_SIZE=1024
#include "usage.h"

static void one_sided_flood(void) {
    enum { CALLS = 400000, LONG = 2048 };
    static double ones[4] = {1, 1, 1, 1}, cells[LONG], fetched[LONG];
    MPI_Win window;
    MPI_Datatype strided;
    MPI_Type_vector(4, 1, 2, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    for (int call = 0; rank == 0 && call < CALLS; call++)
        MPI_Accumulate(ones, 4, MPI_DOUBLE, 1, 0, call % 4 ? 4 : 1, call % 4 ? MPI_DOUBLE : strided, MPI_SUM, window);
    MPI_Win_fence(0, window);
    for (int call = 0; rank == 0 && call < 5000; call++) MPI_Get(fetched, LONG, MPI_DOUBLE, 1, 0, LONG, MPI_DOUBLE, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK_EQ(rank ? cells[0] : fetched[0], CALLS);
    MPI_Win_free(&window);
}

// Some come before their communicator is freed, and some after.
static void orphans(void) {
    static char text[100000];
    for (int round = 0; round < 2000; round++) {
        MPI_Comm comm;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        if (rank == 1) {
            MPI_Send(text, 60000, MPI_CHAR, 0, 0, comm);
            MPI_Isend(text, sizeof text, MPI_CHAR, 0, 0, comm, &request);
        }
        if (round % 2) MPI_Barrier(comm);
        MPI_Comm_free(&comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void small_windows(void) {
    enum { COUNT = 1000 };
    static MPI_Win windows[COUNT];
    int before = mappings(), *cell;
    for (int at = 0; at < COUNT; at++) {
        if (at % 2) MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, windows + at);
        else MPI_Alloc_mem(sizeof *cell, MPI_INFO_NULL, &cell), MPI_Win_create(cell, sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, windows + at);
        *cell = at;
    }
    CHECK(mappings() - before < 20);
    for (int at = 0, found; at < COUNT; at++) {
        MPI_Win_fence(0, windows[at]);
        MPI_Get(&found, 1, MPI_INT, !rank, 0, 1, MPI_INT, windows[at]);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, windows[at]);
        CHECK_EQ(found, at);
        MPI_Win_free(windows + at);
    }
}

int main(void) {
    start();
    long before = kib("VmRSS:");
    one_sided_flood();
    CHECK(kib("VmHWM:") - before < 24 << 10);
    orphans();
    CHECK(kib("VmHWM:") - before < 24 << 10);
    small_windows();
    return finish();
}
