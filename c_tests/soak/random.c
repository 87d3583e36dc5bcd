// A random but correct program: every rank draws the same steps from a seed, and checks every byte.
// usage: random [SEED [STEPS]]. With STORM set, a timer signal interrupts the ranks all the time.
// ours: on few CPUs it takes other libraries too long.
// ranks: 2 5
// timeout: 240
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "check.h"

enum { ROOM = 1 << 20, MESSAGES = 12, THREADS = 4, SLOT = 40000 };

struct actor {
    uint64_t state;
    int steps, finished;
    MPI_Comm comm;
    MPI_Win win;
    char *memory, *out, *in;
};

static unsigned draw(struct actor *it, unsigned below) {
    it->state = it->state * 6364136223846793005u + 1442695040888963407u;
    return (it->state >> 33) % below;
}

// Up to `most`, and as often short as long.
static int length(struct actor *it, int most) { return draw(it, 1 + (most >> draw(it, 14))); }

static void dawdle(struct actor *it) {
    int who = draw(it, 2 * size), micros = length(it, 4000);
    if (who == rank) usleep(micros);
}

// Describes `bytes` bytes of which every eighth is skipped, or plain ones.
static MPI_Datatype layout(int bytes, int gaps) {
    MPI_Datatype type, body;
    MPI_Type_vector(bytes / 7, 7, gaps ? 8 : 7, MPI_BYTE, &body);
    MPI_Aint places[] = {0, bytes / 7 * (gaps ? 8 : 7)};
    MPI_Type_create_struct(2, (int[]){1, bytes % 7}, places, (MPI_Datatype[]){body, MPI_BYTE}, &type);
    MPI_Type_free(&body);
    MPI_Type_commit(&type);
    return type;
}

static void messages(struct actor *it) {
    struct { char *memory; int bytes, gaps, seed; } own[2 * MESSAGES];
    MPI_Request requests[2 * MESSAGES];
    int count = 0;
    for (int left = 1 + draw(it, MESSAGES); left > 0; left--) {
        int ends[] = {draw(it, size), draw(it, size)}, bytes = length(it, ROOM), tag = draw(it, 2), kind = draw(it, 16);
        int seed = draw(it, 1000);
        for (int side = 0; side < 2; side++) {
            if (ends[side] != rank) continue;
            int gaps = (kind >> side & 5) == 5;
            char *memory = allocate(bytes + bytes / 7);
            MPI_Datatype type = layout(bytes, gaps);
            for (int at = 0; at < bytes && !side; at++) memory[at + gaps * (at / 7)] = pattern(at, seed);
            if (side) MPI_Irecv(memory, 1, type, ends[0], tag, it->comm, requests + count);
            else (kind % 5 ? MPI_Isend : MPI_Issend)(memory, 1, type, ends[1], tag, it->comm, requests + count);
            MPI_Type_free(&type);
            own[count].memory = memory, own[count].bytes = bytes, own[count].gaps = gaps, own[count++].seed = seed;
        }
        dawdle(it);
    }
    for (int testing = draw(it, 2), done = 0; testing && !done;) MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    while (count-- > 0) {
        for (int at = 0; at < own[count].bytes; at++) own[count].memory[at] = own[count].memory[at + own[count].gaps * (at / 7)];
        CHECK_FILLED(own[count].memory, own[count].bytes, own[count].seed);
        free(own[count].memory);
    }
}

static void collective(struct actor *it) {
    int kind = draw(it, 3), root = draw(it, size), each = length(it, ROOM / size), seed = draw(it, 1000);
    int *out = (int *)it->out, *in = (int *)it->in, count = each / sizeof(int);
    MPI_Request request;
    for (int to = 0; to < size; to++) fill(it->out + to * each, each, seed + rank * size + to);
    for (int at = 0; at < count && kind == 2; at++) out[at] = at + rank;
    if (kind == 0) MPI_Ibcast(it->out, each, MPI_BYTE, root, it->comm, &request);
    if (kind == 1) MPI_Ialltoall(it->out, each, MPI_BYTE, it->in, each, MPI_BYTE, it->comm, &request);
    if (kind == 2) MPI_Iallreduce(out, in, count, MPI_INT, MPI_SUM, it->comm, &request);
    dawdle(it);
    if (draw(it, 2)) MPI_Barrier(it->comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (kind == 0) CHECK_FILLED(it->out, each, seed + root * size);
    for (int from = 0; from < size && kind == 1; from++) CHECK_FILLED(it->in + from * each, each, seed + from * size + rank);
    for (int at = 0; at < count && kind == 2; at++) CHECK_EQ(in[at], at * size + size * (size - 1) / 2);
}

// A window is a counter, and then a slot for each origin.
static void one_sided(struct actor *it) {
    int target = (rank + draw(it, size)) % size, hub = draw(it, size), bytes = length(it, SLOT), seed = draw(it, 1000) + rank;
    long one = 1, old, sum;
    MPI_Aint slot = sizeof(long) + (MPI_Aint)rank * SLOT;
    dawdle(it);
    MPI_Win_lock(draw(it, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, it->win);
    MPI_Put(fill(it->out, bytes, seed), bytes, MPI_BYTE, target, slot, bytes, MPI_BYTE, it->win);
    MPI_Win_flush(target, it->win);
    MPI_Get(it->in, bytes, MPI_BYTE, target, slot, bytes, MPI_BYTE, it->win);
    MPI_Win_unlock(target, it->win);
    CHECK_FILLED(it->in, bytes, seed);
    MPI_Win_lock_all(0, it->win);
    MPI_Fetch_and_op(&one, &old, MPI_LONG, hub, 0, MPI_SUM, it->win);
    MPI_Win_unlock_all(it->win);
    old %= size;
    MPI_Allreduce(&old, &sum, 1, MPI_LONG, MPI_SUM, it->comm);
    CHECK_EQ(sum, size * (size - 1) / 2);
}

static void *act(void *argument) {
    struct actor *it = argument;
    void (*const kinds[])(struct actor *) = {messages, messages, collective, one_sided};
    for (; it->finished < it->steps; it->finished++) kinds[draw(it, LENGTH(kinds))](it);
    return NULL;
}

static void ignore(int signal) { (void)signal; }

int main(int count, char **words) {
    int seed = count > 1 ? atoi(words[1]) : 0, steps = count > 2 ? atoi(words[2]) : 100, threads = 1 + seed % THREADS;
    struct actor actors[THREADS];
    pthread_t others[THREADS];
    if (getenv("STORM")) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    }
    start_with(MPI_THREAD_MULTIPLE);
    if (rank == 0) printf("seed %d\n", seed), fflush(stdout);
    for (int at = 0; at < threads; at++) {
        struct actor *it = actors + at;
        MPI_Aint bytes = sizeof(long) + (MPI_Aint)size * SLOT;
        *it = (struct actor){.state = seed * THREADS + at, .steps = steps, .out = allocate(ROOM), .in = allocate(ROOM)};
        MPI_Comm_dup(MPI_COMM_WORLD, &it->comm);
        if (draw(it, 2)) MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, it->comm, &it->memory, &it->win);
        else MPI_Win_create(it->memory = allocate(bytes), bytes, 1, MPI_INFO_NULL, it->comm, &it->win);
        memset(it->memory, 0, sizeof(long));
        MPI_Barrier(it->comm);
    }
    for (int at = 1; at < threads; at++) pthread_create(others + at, NULL, act, actors + at);
    act(actors);
    for (int at = 1; at < threads; at++) pthread_join(others[at], NULL);
    for (int at = 0; at < threads; at++) MPI_Win_free(&actors[at].win);
    return finish();
}
