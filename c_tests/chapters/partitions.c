// Partitioned messages: unequal counts, order of matching, threads, and progress while both ranks stay out of MPI.
// ours: MPICH moves no partition by itself.
// flags: -pthread
#include "chapter.h"
#include "progress/away.h"
#include <pthread.h>

enum { THREADS = 4, EACH = 500 };

static MPI_Request make(void *buffer, int partitions, int count, MPI_Datatype type, int tag) {
    MPI_Request request;
    if (rank == 0) MPI_Psend_init(buffer, partitions, count, type, 1, tag, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(buffer, partitions, count, type, 0, tag, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    return request;
}

static int has_arrived(MPI_Request request, int partition) {
    int flag;
    MPI_Parrived(request, partition, &flag);
    return flag;
}

// The receiver has started before the sender has even made its request. It has two partitions for the sender's six.
static void by_themselves(int bytes) {
    char *buffer = allocate(6 * bytes);
    MPI_Status status;
    if (rank == 0) stay_away_until("started", bytes);
    MPI_Request request = rank ? make(buffer, 2, 3 * bytes, MPI_BYTE, 4) : make(fill(buffer, 6 * bytes, 1), 6, bytes, MPI_BYTE, 4);
    MPI_Start(&request);
    if (rank == 0) {
        MPI_Pready(0, request);
        stay_away_until("seen", bytes);
        MPI_Pready_range(1, 3, request);
        stay_away_until("half", bytes);
        MPI_Pready_list(2, (int[]){5, 4}, request);
    } else {
        tell("started", bytes);
        stay_away_until_filled(buffer, bytes, 1);
        CHECK(!has_arrived(request, 0));
        tell("seen", bytes);
        while (!has_arrived(request, 0)) continue;
        CHECK_FILLED(buffer, 3 * bytes, 1);
        CHECK(!has_arrived(request, 1));
        tell("half", bytes);
    }
    MPI_Wait(&request, &status);
    CHECK_FILLED(buffer, 6 * bytes, 1);
    if (rank) CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == 4 && count_of(&status, MPI_BYTE) == 6 * bytes && has_arrived(request, 1));
    MPI_Request_free(&request);
    free(buffer);
}

// Requests pair in the order of their making, whatever the order of starting, and no ordinary receive sees them.
static void matching(void) {
    int values[2][4] = {{0}}, plain = 9;
    MPI_Datatype spaced = spaced_int();
    MPI_Request requests[2];
    for (int at = 0; at < 2; at++) requests[at] = make(values[at], rank ? 1 : 2, rank ? 2 : 1, rank ? spaced : MPI_INT, 0);
    for (int round = 1; round <= 3; round++) {
        for (int at = 1; at >= 0 && rank == 0; at--) {
            values[at][0] = round, values[at][1] = 10 * at;
            MPI_Start(&requests[at]), MPI_Pready_range(0, 1, requests[at]);
        }
        if (rank == 0) MPI_Send(&plain, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        else MPI_Recv(&plain, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        for (int at = 0; at < 2 && rank; at++) CHECK_ARRAY(values[at], round, 0, 10 * at, 0);
        CHECK_EQ(plain, 9);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]), MPI_Type_free(&spaced);
}

static void empty(void) {
    MPI_Request request = make(NULL, rank ? 2 : 4, 0, MPI_INT, 3);
    MPI_Start(&request);
    if (rank == 0) MPI_Pready_range(0, 2, request);
    MPI_Barrier(MPI_COMM_WORLD);
    while (rank && !has_arrived(request, 0)) continue;
    if (rank) CHECK(!has_arrived(request, 1));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Pready(3, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Request_free(&request);
}

static MPI_Request shared;
static int words[THREADS * EACH], round_number;

static void *produce(void *first) {
    for (int at = (int)(intptr_t)first; at < LENGTH(words); at += THREADS) words[at] = at + round_number, MPI_Pready(at, shared);
    return NULL;
}

static void threads(void) {
    pthread_t all[THREADS];
    shared = make(words, LENGTH(words), 1, MPI_INT, 1);
    for (round_number = 0; round_number < 10; round_number++) {
        MPI_Start(&shared);
        for (intptr_t at = 0; at < THREADS && rank == 0; at++) pthread_create(&all[at], NULL, produce, (void *)at);
        MPI_Wait(&shared, MPI_STATUS_IGNORE);
        for (int at = 0; at < THREADS && rank == 0; at++) pthread_join(all[at], NULL);
        for (int at = 0; at < LENGTH(words); at++) CHECK_EQ(words[at], at + round_number);
    }
    MPI_Request_free(&shared);
}

static void mistakes(void) {
    int values[4] = {0};
    MPI_Request request = make(values, 2, rank ? 1 : 2, MPI_INT, 2), other;
    CHECK_ERROR(MPI_Precv_init(values, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &other), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Psend_init(values, 0, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &other), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Precv_init(values, 0, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &other), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pready(0, request), MPI_ERR_REQUEST);
    MPI_Start(&request);
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Cancel(&request), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Request_free(&request), MPI_ERR_REQUEST);
    if (rank == 0) {
        CHECK_ERROR(MPI_Pready(2, request), MPI_ERR_ARG);
        CHECK_ERROR(MPI_Pready_list(3, (int[]){0, 1, 1}, request), MPI_ERR_REQUEST);
    }
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    MPI_Request_free(&request);
    MPI_Psend_init(values, 1, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Precv_init(values, 1, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &other);
    CHECK(!MPI_Start(&request) && !MPI_Start(&other) && !MPI_Pready(0, request) && has_arrived(other, 0));
    CHECK(!MPI_Wait(&request, MPI_STATUS_IGNORE) && !MPI_Wait(&other, MPI_STATUS_IGNORE));
    MPI_Request_free(&request), MPI_Request_free(&other);
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    by_themselves(8), by_themselves(5000), by_themselves(1 << 20);
    matching(), empty(), threads();
    WITH_ERRORS_RETURNED mistakes();
    return finish();
}
