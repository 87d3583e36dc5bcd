// A target that is out of MPI is served all the same. An access outside its window or an epoch is refused.
// ours: other libraries need calls, and do not check every access.
// variant: MPIR_CVAR_RMA_FORCE_MESSAGES=1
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
    MPI_Win_unlock(1, win);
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

int main(void) {
    start();
    on_every_window(served);
    on_every_window(refused);
    return finish();
}
