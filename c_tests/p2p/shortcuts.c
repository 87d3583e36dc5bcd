// Calls on a predefined datatype may take a shortcut, and those on its duplicate never do. Both give the same results.
// variant: MPIR_CVAR_RMA_FORCE_MESSAGES=1
#include "check.h"

enum { MOST = 40 };

struct results {
    long received[MOST][MOST], fetched[MOST][MOST], window[MOST];
    int envelopes[MOST][3];
};

static void run(MPI_Datatype type, struct results *results) {
    long out[MOST], *memory;
    MPI_Win win;
    MPI_Win_allocate(sizeof out, sizeof *out, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    memset(memory, 0, sizeof out);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int count = 0; count < MOST; count++) {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        MPI_Status statuses[2];
        fill(out, sizeof out, rank + count);
        MPI_Irecv(results->received[count], MOST, type, count % 3 ? !rank : MPI_ANY_SOURCE, count % 4 ? count : MPI_ANY_TAG,
                  MPI_COMM_WORLD, requests);
        if (count % 2) MPI_Send(out, count, type, !rank, count, MPI_COMM_WORLD);
        else MPI_Isend(out, count, type, !rank, count, MPI_COMM_WORLD, requests + 1);
        MPI_Waitall(2, requests, statuses);
        CHECK_FILLED(results->received[count], count * sizeof *out, !rank + count);
        memcpy(results->envelopes[count], (int[]){statuses->MPI_SOURCE, statuses->MPI_TAG, count_of(statuses, type)}, 3 * sizeof(int));

        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, !rank, 0, win);
        MPI_Put(out, count / 2, type, !rank, 1, count / 2, type, win);
        MPI_Win_flush(!rank, win);
        for (int twice = 0; twice < 2; twice++) MPI_Accumulate(out, count, type, !rank, 0, count, type, MPI_SUM, win);
        MPI_Win_flush(!rank, win);
        MPI_Get(results->fetched[count], count, type, !rank, 0, count, type, win);
        MPI_Win_unlock(!rank, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    memcpy(results->window, memory, sizeof out);
    MPI_Win_free(&win);
}

int main(void) {
    static struct results quick, general;
    MPI_Datatype duplicate;
    start();
    MPI_Type_dup(MPI_LONG, &duplicate);
    run(MPI_LONG, &quick);
    run(duplicate, &general);
    CHECK(memcmp(&quick, &general, sizeof quick) == 0);
    MPI_Type_free(&duplicate);
    return finish();
}
