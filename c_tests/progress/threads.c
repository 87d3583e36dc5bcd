// Threads send, receive and reduce at once, while one is blocked throughout. A callback may call MPI.
// timeout: 180
#include <pthread.h>

#include "check.h"

enum { THREADS = 3, ROUNDS = 30 };
static MPI_Comm comms[THREADS];

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    MPI_Reduce_local(in, inout, *count, *type, MPI_SUM);
}

static void *work(void *argument) {
    long me = (long)argument;
    char *out = allocate(90000), *in = allocate(90000);
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    for (int round = 0; round < ROUNDS; round++) {
        int bytes = round % 2 ? 90000 : 9, seed = round * THREADS + me, sum;
        MPI_Request request;
        MPI_Sendrecv(fill(out, bytes, seed), bytes, MPI_BYTE, !rank, me, in, bytes, MPI_BYTE, !rank, me, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(in, bytes, seed);
        MPI_Iallreduce(&seed, &sum, 1, MPI_INT, op, comms[me], &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(sum, 2 * seed);
    }
    MPI_Op_free(&op);
    return NULL;
}

static void *block(void *value) {
    MPI_Recv(value, 1, MPI_INT, rank, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS], blocked;
    int value = 0;
    start_with(MPI_THREAD_MULTIPLE);
    for (int at = 0; at < THREADS; at++) MPI_Comm_dup(MPI_COMM_WORLD, comms + at);
    pthread_create(&blocked, NULL, block, &value);
    for (long at = 0; at < THREADS; at++) pthread_create(threads + at, NULL, work, (void *)at);
    for (int at = 0; at < THREADS; at++) pthread_join(threads[at], NULL);
    usleep(20000);
    MPI_Send(&(int){5}, 1, MPI_INT, rank, 99, MPI_COMM_WORLD);
    pthread_join(blocked, NULL);
    CHECK_EQ(value, 5);
    return finish();
}
