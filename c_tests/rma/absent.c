// A target that is out of MPI is served all the same. An access outside its window or an epoch is refused.
// ours: other libraries need calls, and do not check every access.
// variant: MPIR_CVAR_RMA_FORCE_MESSAGES=1
// variant: MPIR_CVAR_CH4_CMA_ENABLE=0
#include "progress/away.h"
#include "rma/windows.h"

static void served(void) {
    static long out[WORDS], in[WORDS];
    long old;
    if (rank == 1) return stay_away_until("done", kind);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Put(fill(out, sizeof out, kind), WORDS, MPI_LONG, AT(1, 0), WORDS, MPI_LONG, win);
    MPI_Win_flush(1, win);
    MPI_Get(in, WORDS, MPI_LONG, AT(1, 0), WORDS, MPI_LONG, win);
    MPI_Fetch_and_op(NULL, &old, MPI_LONG, AT(1, 7), MPI_NO_OP, win);
    MPI_Win_flush(1, win);
    long swapped[2], next = 5;
    MPI_Compare_and_swap(&next, &out[8], &swapped[0], MPI_LONG, AT(1, 8), win);
    MPI_Compare_and_swap(&out[0], &out[8], &swapped[1], MPI_LONG, AT(1, 8), win);
    MPI_Accumulate(&next, 1, MPI_LONG, AT(1, 8), 1, MPI_LONG, MPI_PROD, win);
    long product;
    MPI_Fetch_and_op(&next, &product, MPI_LONG, AT(1, 8), MPI_REPLACE, win);
    MPI_Win_unlock(1, win);
    CHECK(swapped[0] == out[8] && swapped[1] == 5 && product == 25);
    CHECK_FILLED(in, sizeof in, kind);
    CHECK_EQ(old, out[7]);
    tell("done", kind);
}

static void refused(void) {
    long pair[2] = {1, 1};
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Put(pair, 1, MPI_LONG, AT(!rank, 0), 1, MPI_LONG, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_lock(77, 0, 0, win), MPI_ERR_LOCKTYPE);
    MPI_Win_lock(MPI_LOCK_SHARED, !rank, 0, win);
    int error = MPI_Put(pair, 2, MPI_LONG, AT(!rank, WORDS - 1), 2, MPI_LONG, win);
    CHECK_ERROR(error ? error : MPI_Win_flush(!rank, win), MPI_ERR_RMA_RANGE);
    CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_unlock(!rank, win), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(own(0) == 0 && own(WORDS - 1) == 0);
}

static int put_at(int target, int word) {
    static const long one = 1;
    return MPI_Put(&one, 1, MPI_LONG, AT(target, word), 1, MPI_LONG, win);
}

// What has worked in one epoch is refused after it.
static void refused_after_epochs(int target) {
    MPI_Group group = group_of(target);
    for (int way = 0; way < 4; way++) {
        if (way == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
        if (way == 1) MPI_Win_lock_all(0, win);
        if (way == 2) MPI_Win_fence(0, win);
        if (way == 3) MPI_Win_post(group, 0, win), MPI_Win_start(group, 0, win);
        for (int word = 0; word < 3; word++) CHECK_EQ(put_at(target, word), 0);
        CHECK_ERROR(MPI_Win_flush(target, win), way < 2 ? MPI_SUCCESS : MPI_ERR_RMA_SYNC);
        if (kind != DYNAMIC) CHECK_ERROR(put_at(target, WORDS), MPI_ERR_RMA_RANGE);
        if (way == 0) MPI_Win_unlock(target, win);
        if (way == 1) MPI_Win_unlock_all(win);
        if (way == 2) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        if (way == 3) MPI_Win_complete(win), MPI_Win_wait(win);
        CHECK_ERROR(put_at(target, 3), MPI_ERR_RMA_SYNC);
        CHECK_ERROR(MPI_Win_flush(target, win), MPI_ERR_RMA_SYNC);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Group_free(&group);
}

// The same for both kinds of target, and after the memory has been detached.
static void refused_later(void) {
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    refused_after_epochs(!rank);
    refused_after_epochs(rank);
    if (kind == DYNAMIC) MPI_Win_detach(win, words);
    MPI_Barrier(MPI_COMM_WORLD);
    if (kind == DYNAMIC && rank == 1) stay_away_until("detached", 0);
    if (kind == DYNAMIC && rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        put_at(1, 3);
        CHECK_ERROR(MPI_Win_unlock(1, win), MPI_ERR_RMA_RANGE);
        tell("detached", 0);
    }
    CHECK(own(2) == 1 && own(3) == 0);
}

int main(void) {
    start();
    on_every_window(served);
    on_every_window(refused);
    on_every_window(refused_later);
    return finish();
}
