// A spawned rank is killed amid long accumulates, and so nearly always with the target's spinlock held. Its parent goes on.
// spawned_holder.sh runs it.
#include "check.h"

#include <mpi-ext.h>
#include <signal.h>

enum { WORDS = 2000, CHILDREN = 5 };

static void share_a_window(MPI_Comm others, int is_child) {
    static long ones[WORDS];
    long *words;
    int pids[2] = {getpid(), getpid()}, code;
    MPI_Comm both;
    MPI_Win win;
    CHECK(!MPI_Intercomm_merge(others, is_child, &both) && !MPI_Comm_set_errhandler(both, MPI_ERRORS_RETURN));
    CHECK(!MPI_Win_allocate(sizeof ones, sizeof *ones, MPI_INFO_NULL, both, &words, &win));
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    for (int at = 0; at < WORDS; at++) words[at] = 0, ones[at] = 1;
    CHECK(!MPI_Win_lock_all(0, win) && !MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT, pids, 1, MPI_INT, both));
    while (is_child) MPI_Accumulate(ones, WORDS, MPI_LONG, 0, 0, WORDS, MPI_LONG, MPI_SUM, win);

    while (*(volatile long *)words < 100) usleep(100);
    CHECK(!kill(pids[1], SIGKILL));
    do code = MPI_Accumulate(ones, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, win) ?: MPI_Win_flush(0, win);
    while (!code);
    CHECK_ERROR(code, MPIX_ERR_PROC_FAILED);
    CHECK(!MPI_Win_free(&win) && !MPI_Comm_free(&both));
}

int main(int argc, char **argv) {
    MPI_Comm others;
    start();
    return_errors();
    CHECK_EQ(argc, 1);
    MPI_Comm_get_parent(&others);
    if (others != MPI_COMM_NULL) share_a_window(others, 1);
    for (int child = 0; child < CHILDREN; child++) {
        CHECK(!MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &others, MPI_ERRCODES_IGNORE));
        share_a_window(others, 0);
        MPI_Comm_free(&others);
    }
    return finish();
}
