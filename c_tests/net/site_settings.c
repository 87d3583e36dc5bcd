// For `site_settings.sh`: all ranks are on one node, can share a window, and can exchange long messages.
#include "check.h"

int main(void) {
    enum { BYTES = 1 << 20 };
    MPI_Comm node;
    MPI_Win win;
    MPI_Aint bytes;
    int on_node, unit, *own, *next;
    start();
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &on_node);
    CHECK_EQ(on_node, size);
    MPI_Win_allocate_shared(sizeof *own, 1, MPI_INFO_NULL, node, &own, &win);
    MPI_Win_shared_query(win, (rank + 1) % size, &bytes, &unit, &next);
    MPI_Win_fence(0, win);
    *own = 100 + rank;
    MPI_Win_fence(0, win);
    CHECK_EQ(*next, 100 + (rank + 1) % size);
    char *data = fill(allocate(BYTES), BYTES, rank);
    MPI_Sendrecv_replace(data, BYTES, MPI_BYTE, (rank + size - 1) % size, 0, (rank + 1) % size, 0, node, MPI_STATUS_IGNORE);
    CHECK_FILLED(data, BYTES, (rank + 1) % size);
    MPI_Win_free(&win);
    MPI_Comm_free(&node);
    return finish();
}
