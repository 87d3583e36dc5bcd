// The orders of synchronization that have gone wrong in other libraries.
// ranks: 3
// variant: MPIR_CVAR_RMA_FORCE_MESSAGES=1
// timeout: 180
#include "rma/windows.h"

#define NOTE(to) MPI_Send(NULL, 0, MPI_INT, to, 0, MPI_COMM_WORLD)
#define AWAIT(from) MPI_Recv(NULL, 0, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)

// Rank 2 posts for rank 0's second epoch before rank 1 has posted for its first.
static void early_post(void) {
    if (rank == 0) {
        for (int target = 1; target <= 2; target++) {
            MPI_Win_start(group_of(target), 0, win);
            MPI_Put(&(long){target}, 1, MPI_LONG, AT(target, 0), 1, MPI_LONG, win);
            MPI_Win_complete(win);
        }
        return;
    }
    if (rank == 1) AWAIT(2), usleep(20000);
#ifdef UNDERWAY // MPICH takes any rank's post for the one that it awaits, so its put may come before this store.
    if (rank == 1) words[0] = -1;
#endif
    MPI_Win_post(group_of(0), 0, win);
    if (rank == 2) NOTE(1);
    MPI_Win_wait(win);
    CHECK_EQ(words[0], rank);
}

static void after_fences(void) {
    long one = 1;
    int next = (rank + 1) % size;
    MPI_Win_fence(0, win);
    MPI_Accumulate(&one, 1, MPI_LONG, AT(next, 0), 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_fence(0, win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    MPI_Accumulate(&one, 1, MPI_LONG, AT(next, 0), 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_unlock(next, win);
    MPI_Win_fence(0, win);
    MPI_Win_lock_all(0, win);
    MPI_Accumulate(&one, 1, MPI_LONG, AT(next, 0), 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_unlock_all(win);
    MPI_Win_fence(0, win);
    MPI_Win_post(group_of((rank + size - 1) % size), 0, win);
    MPI_Win_start(group_of(next), 0, win);
    MPI_Accumulate(&one, 1, MPI_LONG, AT(next, 0), 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    MPI_Win_fence(0, win);
    CHECK_EQ(words[0], 4);
}

static void free_waits_for_a_lock(void) {
    long value = 9;
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        NOTE(1);
        usleep(20000);
        MPI_Put(&value, 1, MPI_LONG, AT(1, 0), 1, MPI_LONG, win);
        MPI_Win_unlock(1, win);
    }
    if (rank == 1) AWAIT(0);
    MPI_Win_free(&win);
    if (rank == 1 && kind != ALLOCATE && kind != SHARED) CHECK_EQ(words[0], 9);
}

static void exclusive_locks_exclude(void) {
    for (int turn = 0; turn < 10; turn++) {
        static long copy[WORDS];
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(copy, WORDS, MPI_LONG, AT(0, 0), WORDS, MPI_LONG, win);
        MPI_Win_flush(0, win);
        for (int at = 0; at < WORDS; at++) copy[at]++;
        MPI_Put(copy, WORDS, MPI_LONG, AT(0, 0), WORDS, MPI_LONG, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(rank || (own(0) == 10 * size && own(WORDS - 1) == 10 * size));
}

int main(void) {
    start();
    on_every_window(early_post);
    on_every_window(after_fences);
    on_every_window(free_waits_for_a_lock);
    on_every_window(exclusive_locks_exclude);
    return finish();
}
