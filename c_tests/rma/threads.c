// Threads share a window's locks without overtaking them, and one thread's wait for a lock holds no other up.
// ours: MPICH 4.0 hangs in some of this.
// variant: MPIR_CVAR_RMA_FORCE_MESSAGES=1
#include <pthread.h>

#include "check.h"

static MPI_Win windows[2];
static volatile int cells[2];
static int target;

static void *read_it(void *into) {
    int ignored = 0;
    if (*(int *)into % 2) MPI_Fetch_and_op(&ignored, into, MPI_INT, target, 0, MPI_NO_OP, windows[0]);
    else MPI_Get(into, 1, MPI_INT, target, 0, 1, MPI_INT, windows[0]);
    MPI_Win_flush(target, windows[0]);
    return NULL;
}

static void *add_one(void *window) {
    int one = 1;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, *(MPI_Win *)window);
    MPI_Accumulate(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, *(MPI_Win *)window);
    MPI_Win_unlock(1, *(MPI_Win *)window);
    return NULL;
}

// Rank 1 holds its own lock while rank 0's threads arrive one after the other.
static void all_wait_for_the_grant(void) {
    int got[4] = {0, 1, 2, 3};
    pthread_t threads[4];
    target = 1;
    if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, windows[0]);
        cells[0] = -1;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Win_lock_all(0, windows[0]);
        for (int at = 0; at < 4; at++) pthread_create(threads + at, NULL, read_it, got + at), usleep(20000);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        cells[0] = 42;
        MPI_Win_unlock(1, windows[0]);
        return;
    }
    for (int at = 0; at < 4; at++) {
        pthread_join(threads[at], NULL);
        CHECK_EQ(got[at], 42);
    }
    MPI_Win_unlock_all(windows[0]);
}

static void a_free_lock_is_not_held_up(void) {
    pthread_t thread;
    if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, windows[0]);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        pthread_create(&thread, NULL, add_one, windows);
        usleep(50000);
        add_one(windows + 1);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) pthread_join(thread, NULL);
    if (rank == 1) {
        CHECK(cells[0] == 42 && cells[1] == 1);
        MPI_Win_unlock(1, windows[0]);
    }
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    for (int at = 0; at < 2; at++) MPI_Win_create((void *)(cells + at), 4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, windows + at);
    all_wait_for_the_grant();
    MPI_Barrier(MPI_COMM_WORLD);
    a_free_lock_is_not_held_up();
    for (int at = 0; at < 2; at++) MPI_Win_free(windows + at);
    CHECK(rank == 0 || cells[0] == 43);
    return finish();
}
