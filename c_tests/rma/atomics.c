// Accumulates keep their order and lose no update, with datatypes on both sides too.
// ranks: 2 4
// variant: MPIR_CVAR_RMA_FORCE_MESSAGES=1
// timeout: 240
#include "rma/windows.h"

enum { ROUNDS = 10 };
static long ones[WORDS], found[WORDS];

static void order(void) {
    long old, five = 5;
    int next = (rank + 1) % size;
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    MPI_Accumulate(ones, WORDS, MPI_LONG, AT(next, 0), WORDS, MPI_LONG, MPI_SUM, win);
    MPI_Fetch_and_op(&five, &old, MPI_LONG, AT(next, WORDS - 1), MPI_REPLACE, win);
    MPI_Get_accumulate(ones, WORDS, MPI_LONG, found, WORDS, MPI_LONG, AT(next, 0), WORDS, MPI_LONG, MPI_SUM, win);
    MPI_Win_unlock(next, win);
    CHECK(old == 1 && found[0] == 1 && found[WORDS - 1] == 5);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(own(0) == 2 && own(WORDS - 1) == 6);
}

// MPI_NO_OP ignores the origin's arguments, sees the update before it, and changes nothing.
static void fetch_only(void) {
    static const int counts[] = {1, 5, 2048, 2049, 4097};
    int next = (rank + 1) % size;
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    for (int turn = 0; turn < 5; turn++) {
        int count = counts[turn];
        found[count] = -1;
        MPI_Accumulate(ones, WORDS, MPI_LONG, AT(next, 0), WORDS, MPI_LONG, MPI_SUM, win);
        MPI_Get_accumulate(NULL, 0, MPI_LONG, found, count, MPI_LONG, AT(next, 1), count, MPI_LONG, MPI_NO_OP, win);
        MPI_Win_flush(next, win);
        CHECK(found[0] == turn + 1 && found[count - 1] == turn + 1 && found[count] == -1);
    }
    MPI_Win_unlock(next, win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(own(1), 5);
}

static void contention(void) {
    MPI_Datatype even;
    MPI_Type_vector(WORDS / 2, 1, 2, MPI_LONG, &even);
    MPI_Type_commit(&even);
    MPI_Win_lock_all(0, win);
    for (int round = 0; round < ROUNDS; round++) {
        long seen, guess;
        MPI_Request request;
        MPI_Raccumulate(ones, 1, even, AT(0, 0), 1, even, MPI_SUM, win, &request);
        MPI_Accumulate(ones, 3, MPI_LONG, AT(0, 0), 3, MPI_LONG, MPI_SUM, win);
        MPI_Fetch_and_op(ones, &seen, MPI_LONG, AT(0, 0), MPI_SUM, win);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Fetch_and_op(NULL, &seen, MPI_LONG, AT(0, 3), MPI_NO_OP, win);
        MPI_Win_flush(0, win);
        do {
            long raised = (guess = seen) + 1;
            MPI_Compare_and_swap(&raised, &guess, &seen, MPI_LONG, AT(0, 3), win);
            MPI_Win_flush(0, win);
        } while (seen != guess);
    }
    MPI_Win_unlock_all(win);
    MPI_Type_free(&even);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int at = 0; at < 6 && rank == 0; at++) CHECK_EQ(own(at), ROUNDS * size * ((int[]){3, 1, 2, 1, 1, 0})[at]);
}

// The target comes and goes, so that some updates are done by their origins and others by the target.
static void coming_and_going(void) {
    enum { TURNS = 150, BATCH = 6 };
    long seen[BATCH], last = -1;
    MPI_Win_lock_all(0, win);
    for (int turn = 0; turn < TURNS; turn++) {
        for (int at = 0; at < BATCH; at++) MPI_Fetch_and_op(ones, &seen[at], MPI_LONG, AT(0, 0), MPI_SUM, win);
        MPI_Win_flush(0, win);
        for (int at = 0; at < BATCH; last = seen[at++]) CHECK(seen[at] > last);
        if (rank == 0 && turn % 16 == 0) usleep(100);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) CHECK_EQ(own(0), TURNS * BATCH * size);
}

// After a flush, the origin's own loads from a shared window see what a fetching operation wrote. Adding long doubles
// takes much longer than a reply does.
static void load_after_flush(void) {
    enum { COUNT = 1000 };
    static long double adds[COUNT], olds[COUNT];
    if (kind != SHARED) return;
    MPI_Aint bytes;
    int unit;
    volatile long double *theirs;
    for (int at = 0; at < COUNT; at++) adds[at] = 1;
    MPI_Win_shared_query(win, 1, &bytes, &unit, &theirs);
    MPI_Win_lock_all(0, win);
    for (int round = 1; round <= 200 && rank == 0; round++) {
        MPI_Datatype type = MPI_LONG_DOUBLE;
        MPI_Get_accumulate(adds, COUNT, type, olds, COUNT, type, AT(1, 0), COUNT, type, MPI_SUM, win);
        MPI_Win_flush(1, win);
        MPI_Win_sync(win);
        CHECK_EQ(theirs[COUNT - 1], round);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(void) {
    start();
    for (int at = 0; at < WORDS; at++) ones[at] = 1;
    on_every_window(order);
    on_every_window(fetch_only);
    on_every_window(contention);
    on_every_window(coming_and_going);
    on_every_window(load_after_flush);
    return finish();
}
