// One-sided operations work with origins and windows in GPU memory.
// ours: it needs a CUDA-aware MPI.
// flags: -ldl
#include "../progress/away.h"
#include "gpu.h"

enum { N = 20000, BYTES = 2 * N * sizeof(long) };

static void operate(MPI_Win win, MPI_Aint base, long *origin, int round) {
    static long numbers[2 * N];
    MPI_Datatype alternate;
    MPI_Type_vector(N, 1, 2, MPI_LONG, &alternate), MPI_Type_commit(&alternate);
    EACH(at, 2 * N) numbers[at] = at;
    copy(origin, numbers, BYTES);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Put(origin, 2 * N, MPI_LONG, 1, base, 2 * N, MPI_LONG, win), MPI_Win_flush(1, win);
    MPI_Accumulate(origin, 1, alternate, 1, base, 1, alternate, MPI_SUM, win), MPI_Win_flush(1, win);
    // The second and fourth numbers become 1 + 5 and 7.
    MPI_Fetch_and_op(origin + 5, origin + 10, MPI_LONG, 1, base + 8, MPI_SUM, win);
    MPI_Compare_and_swap(origin + 7, origin + 3, origin + 11, MPI_LONG, 1, base + 24, win);
    MPI_Compare_and_swap(origin + 9, origin + 3, origin + 12, MPI_LONG, 1, base + 24, win);
    MPI_Win_flush(1, win);
    CHECK(memcmp(download(origin + 10, 24), (long[]){1, 3, 7}, 24) == 0);
    MPI_Get(origin, 2 * N, MPI_LONG, 1, base, 2 * N, MPI_LONG, win);
    MPI_Win_unlock(1, win);
    long *got = download(origin, BYTES);
    EACH(at, 2 * N) CHECK_EQ(got[at], at == 1 ? 6 : at == 3 ? 7 : at % 2 ? at : 2 * at);
    MPI_Type_free(&alternate);
    tell("done", round);
}

int main(void) {
    start_gpu(MPI_THREAD_SINGLE);
    EACH(round, 8) {
        int flavor = round / 2;
        long *memory = allocate_as(flavor == 2 ? HOST : DEVICE, BYTES), *origin = allocate_as(round % 2 ? HOST : DEVICE, BYTES);
        MPI_Aint base = flavor == 1 ? (MPI_Aint)memory : 0;
        MPI_Win win;
        if (flavor == 1) MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win), MPI_Win_attach(win, memory, BYTES);
        else if (flavor == 3) MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, WORLD, &memory, &win);
        else MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, WORLD, &win);
        MPI_Bcast(&base, 1, MPI_AINT, 1, WORLD);
        if (rank == 0) operate(win, base, origin, round);
        else stay_away_until("done", round);
        MPI_Win_fence(0, win);
        if (rank == 1) MPI_Put(upload(origin, 800, round), 800, MPI_BYTE, 1, base, 800, MPI_BYTE, win);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        if (rank == 1) CHECK_FILLED(download(memory, 800), 800, round);
        MPI_Win_free(&win);
    }
    return finish();
}
