// Ranks are killed at random moments of random operations. The survivors recover, and all that succeeds is right.
// killed.sh runs it with a seed and the number of deaths.
#include "check.h"

#include <mpi-ext.h>
#include <signal.h>
#include <time.h>

enum { LONGEST = 200000, MOST_RANKS = 16 };

static unsigned next(unsigned *state) { return (*state = *state * 1103515245 + 12345) >> 8; }

static void die_after(long microseconds) {
    timer_t timer;
    CHECK(!timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer));
    CHECK(!timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000 * microseconds + 1}}, NULL));
}

// Whether a call has succeeded. Only a death or a revocation may fail it.
static int works(int code) {
    int class;
    MPI_Error_class(code, &class);
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    if (class && class != MPIX_ERR_PROC_FAILED && class != MPIX_ERR_REVOKED) FAIL("%s", text);
    return !class;
}

static int count_in_window(MPI_Comm comm, int me, int ranks, int is_allocated) {
    static long own, *counter, one = 1, old;
    MPI_Win win;
    counter = &own;
    int code = is_allocated ? MPI_Win_allocate(8, 8, MPI_INFO_NULL, comm, &counter, &win)
                            : MPI_Win_create(counter, 8, 8, MPI_INFO_NULL, comm, &win);
    int is_made = works(code);
    if (is_made) *counter = 0;
    if (!is_made) MPIX_Comm_revoke(comm);
    // A window that only some ranks have cannot be freed.
    if (!works(MPIX_Comm_agree(comm, &is_made)) || !is_made) return 0;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    int is_good = 1;
    for (int at = 0; at < 20 && is_good; at++)
        is_good = works(MPI_Win_lock(at % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, win)) &&
                  works(MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, 0, MPI_SUM, win)) && works(MPI_Win_unlock(0, win));
    is_good = is_good && works(MPI_Win_fence(0, win)) && works(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    if (is_good && me == 0) CHECK_EQ(*counter, 20 * ranks);
    CHECK(!MPI_Win_free(&win));
    return is_good;
}

static int communicate(MPI_Comm comm, unsigned *state) {
    static unsigned char out[LONGEST * MOST_RANKS], in[LONGEST * MOST_RANKS];
    int me, ranks, lens[] = {4, 100, 5000, 40000, LONGEST}, len = lens[next(state) % 5], seed = next(state) % 100;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &ranks);
    int root = next(state) % ranks, left = (me + ranks - 1) % ranks;
    MPI_Request request;
    MPI_Comm part;
    switch (next(state) % 6) {
    case 0:
        fill(out, len, seed + me);
        if (!works(MPI_Sendrecv(out, len, MPI_BYTE, (me + 1) % ranks, 0, in, len, MPI_BYTE, left, 0, comm, MPI_STATUS_IGNORE))) return 0;
        CHECK_FILLED(in, len, seed + left);
        return 1;
    case 1:
        fill(in, len, me == root ? seed : seed + 1);
        if (!works(MPI_Ibcast(in, len, MPI_BYTE, root, comm, &request)) || !works(MPI_Wait(&request, MPI_STATUS_IGNORE))) return 0;
        CHECK_FILLED(in, len, seed);
        return 1;
    case 2:
        for (int peer = 0; peer < ranks; peer++) fill(out + peer * len, len, seed + me);
        if (!works(MPI_Alltoall(out, len, MPI_BYTE, in, len, MPI_BYTE, comm))) return 0;
        for (int peer = 0; peer < ranks; peer++) CHECK_FILLED(in + peer * len, len, seed + peer);
        return 1;
    case 3:
        if (!works(MPI_Comm_split(comm, me % 2, 0, &part))) return 0;
        return !MPI_Comm_free(&part);
    default:
        memset(out, 1, 2 * len);
        for (int round = 0; round < (len < 1000 ? 20 : 1); round++) {
            if (!works(MPI_Allreduce(out, in, 2 * len, MPI_UNSIGNED_CHAR, MPI_SUM, comm))) return 0;
            for (int at = 0; at < 2 * len; at++) CHECK_EQ(in[at], ranks);
        }
        return 1;
    }
}

int main(int argc, char **argv) {
    start();
    return_errors();
    CHECK(argc == 3 && size <= MOST_RANKS);
    unsigned seed = atoi(argv[1]), state = seed;
    int deaths = atoi(argv[2]), first = next(&state) % size, stride = 1 + next(&state) % 2, me, ranks = size, expected = size;
    MPI_Comm comm, smaller;
    MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);
    // The later ones often fall into the recovery from the first.
    for (long death = 0, time = next(&state) % 10000; death < deaths && death * stride < size; death++, time += next(&state) % 1500) {
        if (rank == (first + death * stride) % size) die_after(time);
        expected--;
    }
    for (int round = 0, good_rounds = 0; good_rounds < 2; round++) {
        state = seed * 1000 + round;
        MPI_Comm_rank(comm, &me);
        MPI_Comm_size(comm, &ranks);
        int is_good = next(&state) % 3 || count_in_window(comm, me, ranks, next(&state) % 2);
        for (int step = 0; step < 6 && is_good; step++) is_good = communicate(comm, &state);
        if (!is_good) MPIX_Comm_revoke(comm);
        if (works(MPIX_Comm_agree(comm, &is_good)) && is_good) {
            good_rounds += ranks == expected;
            continue;
        }
        CHECK(!MPIX_Comm_shrink(comm, &smaller) && !MPI_Comm_free(&comm));
        comm = smaller;
    }
    if (me == 0) printf("%d are left\n", ranks);
    MPI_Comm_free(&comm);
    return finish();
}
