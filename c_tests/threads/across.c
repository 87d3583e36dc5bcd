// What spans several endpoints: buffered sends, the limit on unexpected data, waits for any request, and descriptors.
// ours: the endpoints and their limits are ours.
// ranks: 2
// env: MPIR_CVAR_UNEXPECTED_LIMIT=8m
// once: a network keeps all communicators at one endpoint.
#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "progress/away.h"

enum { COMMS = 7, LONG = 100000, SHORT = 8192, LIMIT = 8 << 20 };
static MPI_Comm comms[COMMS];
static char data[LONG];

static int descriptors(void) {
    int count = 0;
    DIR *all = opendir("/proc/self/fd");
    while (readdir(all)) count++;
    closedir(all);
    return count;
}

// The buffer holds one message, which has been received before the next is sent.
static void buffered(void) {
    int bytes = LONG + MPI_BSEND_OVERHEAD;
    void *buffer = allocate(bytes);
    MPI_Buffer_attach(buffer, bytes);
    for (int turn = 0; turn < 3 * COMMS; turn++) {
        if (rank == 0) MPI_Bsend(data, LONG, MPI_BYTE, 1, 0, comms[turn % COMMS]);
        else MPI_Recv(data, LONG, MPI_BYTE, 0, 0, comms[turn % COMMS], MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Buffer_detach(&buffer, &bytes);
}

// Short sends end by themselves up to the limit, which all endpoints share, and no further.
static void flood(void) {
    enum { SENDS = 3 * LIMIT / SHORT };
    static MPI_Request requests[SENDS];
    static int indices[SENDS];
    int ended = 0, count;
    if (rank == 0) {
        for (int at = 0; at < SENDS; at++) MPI_Isend(data, SHORT, MPI_BYTE, 1, 0, comms[at % COMMS], requests + at);
        for (double until = MPI_Wtime() + 0.3; ended * SHORT < LIMIT / 2 || MPI_Wtime() < until; ended += count)
            MPI_Testsome(SENDS, requests, &count, indices, MPI_STATUSES_IGNORE);
        CHECK(ended * SHORT <= LIMIT);
        tell("flooded", 0);
        MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
    } else {
        stay_away_until("flooded", 0);
        for (int at = 0; at < SENDS; at++) MPI_Recv(data, SHORT, MPI_BYTE, 0, 0, comms[at % COMMS], MPI_STATUS_IGNORE);
    }
}

// The wait sleeps until a message comes to either endpoint, and does not wake on a timer.
static void any(void) {
    MPI_Request requests[2];
    struct rusage before, after;
    int index;
    if (rank == 1) {
        usleep(400000);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, comms[1]);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, comms[0]);
        return;
    }
    for (int at = 0; at < 2; at++) MPI_Irecv(NULL, 0, MPI_BYTE, 1, 1, comms[at], requests + at);
    getrusage(RUSAGE_THREAD, &before);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    getrusage(RUSAGE_THREAD, &after);
    CHECK_EQ(index, 1);
    CHECK(after.ru_nvcsw - before.ru_nvcsw < 20);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static atomic_int is_reducing, has_received;

// It returns only once another thread's wait at the same endpoint has ended.
static void slow_sum(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)count, (void)type;
    if (rank == 0 && !atomic_exchange(&is_reducing, 1)) tell("reducing", 0);
    while (rank == 0 && !has_received) usleep(500);
    *(int *)inout += *(int *)in;
}

static void *receive_beside(void *unused) {
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    has_received = 1;
    return unused;
}

// A thread that runs the program's reduction leaves the polling to another.
static void reduction(void) {
    MPI_Op op;
    pthread_t thread;
    int one = 1, sum = 0;
    MPI_Op_create(slow_sum, 1, &op);
    if (rank == 0) pthread_create(&thread, NULL, receive_beside, NULL);
    usleep(rank ? 100000 : 50000);
    MPI_Reduce(&one, &sum, 1, MPI_INT, op, 0, MPI_COMM_WORLD);
    if (rank == 1) stay_away_until("reducing", 0), MPI_Send(NULL, 0, MPI_BYTE, 0, 2, MPI_COMM_WORLD);
    else pthread_join(thread, NULL);
    CHECK_EQ(sum, rank ? 0 : 2);
    MPI_Op_free(&op);
}

int main(void) {
    int before = descriptors();
    start_with(MPI_THREAD_MULTIPLE);
    for (int at = 0; at < COMMS; at++) MPI_Comm_dup(MPI_COMM_WORLD, comms + at);
    buffered();
    flood();
    MPI_Barrier(MPI_COMM_WORLD);
    any();
    reduction();
    CHECK(descriptors() - before <= 10);
    return finish();
}
