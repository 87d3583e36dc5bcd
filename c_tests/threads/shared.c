// Threads that share one communicator, datatype or attribute lose nothing, and no callback runs under a lock.
// ours: on few CPUs it takes other libraries too long.
#include <pthread.h>
#include <stdatomic.h>

#include "check.h"

enum { THREADS = 6, ROUNDS = 300 };
static int key;
static atomic_int deleted, destroyed;

static int count_deletion(MPI_Comm comm, int keyval, void *value, void *state) {
    CHECK(comm == MPI_COMM_WORLD && keyval == key && value && !state);
    sched_yield();
    deleted++;
    return MPI_SUCCESS;
}

static void add(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *state) {
    CHECK(count == 1 && type == MPI_INT && state == &destroyed);
    *(int *)inout += *(int *)in;
}

static void destroy(void *counter) {
    MPI_Info info;
    CHECK_EQ(MPI_Info_create(&info), MPI_SUCCESS);
    MPI_Info_free(&info);
    CHECK_EQ(MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD), MPI_SUCCESS);
    ++*(atomic_int *)counter;
}

// A freed datatype's handle is given out again at once, here for another layout.
static void *work(void *argument) {
    int tag = (int)(intptr_t)argument;
    for (int round = 0; round < ROUNDS; round++) {
        int stride = 1 + (round + tag) % 3, out[4] = {round, round + 1, round + 2, round + 3}, in[2];
        MPI_Datatype type;
        MPI_Type_vector(2, 1, stride, MPI_INT, &type);
        MPI_Type_commit(&type);
        if (round % 50 == 0 && rank == tag % 2) usleep(3000);
        MPI_Sendrecv(out, 1, type, !rank, tag, in, 2, MPI_INT, !rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(in[0] == round && in[1] == round + stride);
        MPI_Type_free(&type);
        MPI_Comm_set_attr(MPI_COMM_WORLD, key, &key);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    start_with(MPI_THREAD_MULTIPLE);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_deletion, &key, NULL);
    for (intptr_t at = 0; at < THREADS; at++) pthread_create(threads + at, NULL, work, (void *)at);
    for (int at = 0; at < THREADS; at++) pthread_join(threads[at], NULL);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key);
    CHECK_EQ(deleted, THREADS * ROUNDS);

    MPI_Op op;
    MPI_Request request;
    int one = 1, sum = 0;
    MPIX_Op_create_x(add, destroy, 1, &destroyed, &op);
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, op, MPI_COMM_WORLD, &request);
    MPI_Op_free(&op);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == size && destroyed == 1);
    return finish();
}
