// Updates, puts and a send to a posted receive complete while their target is stopped. stopped.sh runs it.
#include <signal.h>

#include "check.h"

static int is_stopped(int pid) {
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1);
    fclose(file);
    return state == 'T';
}

int main(void) {
    enum { BYTES = 1 << 20 };
    long *words, five = 5, nine = 9, old;
    char *out = fill(allocate(BYTES), BYTES, 1), *back = allocate(BYTES);
    MPI_Win win;
    start();
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    MPI_Win_allocate(16 + BYTES, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &words, &win);
    words[0] = words[1] = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 1) MPI_Irecv(back, BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        kill(pid, SIGSTOP);
        while (!is_stopped(pid)) usleep(1000);
        usleep(100000);
        MPI_Fetch_and_op(&five, &old, MPI_LONG, 1, 0, MPI_SUM, win);
        MPI_Win_flush(1, win);
        CHECK_EQ(old, 0);
        MPI_Compare_and_swap(&nine, &five, &old, MPI_LONG, 1, 0, win);
        MPI_Win_flush(1, win);
        CHECK_EQ(old, 5);
        MPI_Put(&five, 1, MPI_LONG, 1, 1, 1, MPI_LONG, win);
        MPI_Put(out, BYTES, MPI_BYTE, 1, 2, BYTES, MPI_BYTE, win);
        MPI_Win_flush(1, win);
        MPI_Get(back, BYTES, MPI_BYTE, 1, 2, BYTES, MPI_BYTE, win);
        MPI_Win_flush(1, win);
        CHECK_FILLED(back, BYTES, 1);
        MPI_Ssend(out, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        CHECK(is_stopped(pid));
        kill(pid, SIGCONT);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_FILLED(back, BYTES, 1);
    MPI_Win_sync(win);
    if (rank == 1) CHECK(words[0] == 9 && words[1] == 5);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return finish();
}
