// Each rank but 0 adds to a counter there 100 times, with a flush after each, for `packets.sh`.
#include "check.h"

int main(void) {
    long counter = 0, one = 1, old;
    char path[16];
    int found;
    MPI_Win win;
    MPI_Info info;
    start();
    MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, "underway_atomics", sizeof path - 1, path, &found);
    CHECK(found && !strcmp(path, "software"));
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (int turn = 0; turn < 100 && rank > 0; turn++) {
        MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, 0, MPI_SUM, win);
        MPI_Win_flush(0, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    CHECK_EQ(counter, rank ? 0 : 100 * (size - 1));
    return finish();
}
