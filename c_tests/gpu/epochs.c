// A window in GPU memory has its bytes when an epoch of any kind ends. They come in few copies, for which nobody blocks.
// ours: it needs a CUDA-aware MPI.
// ranks: 3
// flags: -ldl
#include <sys/resource.h>

#include "gpu.h"

enum { PIECES = 4, BYTES = PIECES * (512 << 10), WORDS = BYTES / sizeof(long), ADDS = 50 };
enum epoch { FENCE, START, LOCK, LOCK_ALL, EPOCHS };
static MPI_Win win;
static MPI_Group origin, target;

// Rank 0 is the origin, and rank 1 the target.
static void begin(enum epoch epoch) {
    MPI_Barrier(WORLD);
    start_counting();
    MPI_Barrier(WORLD);
    if (epoch == FENCE) MPI_Win_fence(0, win);
    if (epoch == START && rank == 0) MPI_Win_start(target, 0, win);
    if (epoch == START && rank == 1) MPI_Win_post(origin, 0, win);
    if (epoch == LOCK && rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    if (epoch == LOCK_ALL) MPI_Win_lock_all(0, win);
}

static void end(enum epoch epoch, int origin_copies, int target_copies) {
    if (epoch == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (epoch == START && rank == 0) MPI_Win_complete(win);
    if (epoch == START && rank == 1) MPI_Win_wait(win);
    if (epoch == LOCK && rank == 0) MPI_Win_unlock(1, win);
    if (epoch == LOCK_ALL) MPI_Win_unlock_all(win);
    if (epoch >= LOCK) MPI_Sendrecv(NULL, 0, MPI_INT, (rank + 1) % 3, 0, NULL, 0, MPI_INT, (rank + 2) % 3, 0, WORLD, MPI_STATUS_IGNORE);
    // Packets of an odd size make pieces a little shorter.
    int copies = rank ? target_copies : origin_copies;
    if (rank < 2) CHECK_COUNT(copies, copies, copies * 5 / 4);
    CHECK_COUNT(waits, 0, 0);
}

// All ranks add to one word at once, its owner too.
static void contend(long *memory) {
    long one = 1, old, last = -1;
    copy(memory, &(long){0}, sizeof one);
    MPI_Barrier(WORLD);
    EACH(round, ADDS) {
        MPI_Win_lock(round % 3 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Accumulate(&one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, win);
        MPI_Fetch_and_op(&one, &old, MPI_LONG, 1, 0, MPI_SUM, win);
        MPI_Win_unlock(1, win);
        CHECK(old >= last + 2);
        last = old;
    }
    MPI_Barrier(WORLD);
    if (rank == 1) CHECK_EQ(*(long *)download(memory, sizeof one), 2 * 3 * ADDS);
}

static long peak_kilobytes(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage), usage.ru_maxrss;
}

// An origin that never waits does not fill its target's memory.
static void flood(long *memory) {
    enum { ROUNDS = 100 };
    static long ones[WORDS];
    copy(memory, ones, BYTES);
    EACH(at, WORDS) ones[at] = 1;
    long before = peak_kilobytes();
    MPI_Win_fence(0, win);
    EACH(round, rank == 1 ? 0 : ROUNDS) MPI_Accumulate(ones, WORDS, MPI_LONG, 1, 0, WORDS, MPI_LONG, MPI_SUM, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (rank == 1) CHECK(peak_kilobytes() - before < 40000 && ((long *)download(memory, BYTES))[WORDS - 1] == 2 * ROUNDS);
}

int main(void) {
    MPI_Group world;
    start_gpu(MPI_THREAD_SINGLE);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &(int){0}, &origin), MPI_Group_incl(world, 1, &(int){1}, &target);
    long *memory = allocate_as(DEVICE, BYTES), *local = allocate_as(DEVICE, BYTES), *old = allocate_as(DEVICE, BYTES);
    MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, WORLD, &win);
    for (enum epoch epoch = FENCE; epoch < EPOCHS; epoch++) {
        upload(local, BYTES, epoch), begin(epoch);
        if (rank == 0) MPI_Put(local, BYTES, MPI_BYTE, 1, 0, BYTES, MPI_BYTE, win);
        end(epoch, PIECES, PIECES);
        if (rank == 1) CHECK_FILLED(download(memory, BYTES), BYTES, epoch);

        upload(local, BYTES, 10 + epoch), begin(epoch);
        if (rank == 0) MPI_Accumulate(local, WORDS, MPI_LONG, 1, 0, WORDS, MPI_LONG, MPI_REPLACE, win);
        end(epoch, PIECES, 2 * PIECES);
        if (rank == 1) CHECK_FILLED(download(memory, BYTES), BYTES, 10 + epoch);

        upload(local, BYTES, 99), begin(epoch);
        if (rank == 0) MPI_Get(local, BYTES, MPI_BYTE, 1, 0, BYTES, MPI_BYTE, win);
        end(epoch, PIECES, PIECES);
        if (rank == 0) CHECK_FILLED(download(local, BYTES), BYTES, 10 + epoch);

        upload(local, BYTES, 20 + epoch), begin(epoch);
        if (rank == 0) MPI_Get_accumulate(local, WORDS, MPI_LONG, old, WORDS, MPI_LONG, 1, 0, WORDS, MPI_LONG, MPI_REPLACE, win);
        end(epoch, 2 * PIECES, 2 * PIECES);
        if (rank == 0) CHECK_FILLED(download(old, BYTES), BYTES, 10 + epoch);

        begin(epoch);
        if (rank == 0) MPI_Get_accumulate(NULL, 0, MPI_LONG, old, WORDS, MPI_LONG, 1, 0, WORDS, MPI_LONG, MPI_NO_OP, win);
        end(epoch, PIECES, PIECES);
        if (rank == 0) CHECK_FILLED(download(old, BYTES), BYTES, 20 + epoch);
    }
    contend(memory), flood(memory);
    MPI_Win_free(&win);
    MPI_Group_free(&world), MPI_Group_free(&origin), MPI_Group_free(&target);
    return finish();
}
