// A long put or get, which RDMA may carry, does not overtake another origin's updates from before a fence.
// ranks: 2 3
#include "check.h"

enum { WORDS = 1 << 17, TURNS = 20 };

int main(void) {
    long *memory;
    MPI_Win win;
    start();
    long *data = allocate(WORDS * sizeof(long));
    MPI_Win_allocate(WORDS * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    MPI_Win_fence(0, win);
    for (long turn = 1; turn <= TURNS; turn++) {
        for (int at = 0; at < WORDS; at++) data[at] = turn + at;
        if (rank == 1) MPI_Accumulate(data, WORDS, MPI_LONG, 0, 0, WORDS, MPI_LONG, MPI_REPLACE, win);
        MPI_Win_fence(0, win);
        memset(data, 0, WORDS * sizeof(long));
        if (rank == size - 1 && turn % 2) MPI_Get(data, WORDS, MPI_LONG, 0, 0, WORDS, MPI_LONG, win);
        else if (rank == size - 1) MPI_Put(data, WORDS, MPI_LONG, 0, 0, WORDS, MPI_LONG, win);
        MPI_Win_fence(0, win);
        for (int at = 0; at < WORDS && rank == size - 1 && turn % 2; at++) CHECK_EQ(data[at], turn + at);
        for (int at = 0; at < WORDS && rank == 0; at++) CHECK_EQ(memory[at], turn % 2 ? turn + at : 0);
        MPI_Win_fence(0, win);
    }
    MPI_Win_free(&win);
    return finish();
}
