// A window's memory, which verbs register, stays the one that peers reach when its rank forks and then writes to it.
// The child reads what was there at the fork, which over verbs takes Linux 5.12.
#include <sys/wait.h>

#include "check.h"

int main(void) {
    enum { BYTES = 1 << 18 };
    MPI_Win win;
    int release[2], status;
    start();
    char *own = fill(allocate(BYTES), BYTES, 7), *data = allocate(BYTES);
    MPI_Win_create(own, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    // The first round makes the connections.
    for (int round = 0; round < 2; round++) {
        fill(own, BYTES, 7);
        CHECK(pipe(release) == 0);
        pid_t child = fork();
        if (child == 0) {
            close(release[1]);
            _exit(read(release[0], data, 1) != 0 || first_unfilled(own, BYTES, 7) != BYTES);
        }
        fill(own, BYTES, rank);
        MPI_Win_fence(0, win);
        MPI_Get(data, BYTES, MPI_BYTE, !rank, 0, BYTES, MPI_BYTE, win);
        MPI_Win_fence(0, win);
        CHECK_FILLED(data, BYTES, !rank);
        MPI_Put(fill(data, BYTES, 2 + rank), BYTES, MPI_BYTE, !rank, 0, BYTES, MPI_BYTE, win);
        MPI_Win_fence(0, win);
        CHECK_FILLED(own, BYTES, 2 + !rank);
        close(release[0]), close(release[1]);
        CHECK_EQ(waitpid(child, &status, 0), child);
        CHECK_EQ(status, 0);
    }
    MPI_Win_free(&win);
    return finish();
}
