// Waiting for, testing, cancelling and freeing requests. Messages to itself let a rank choose what is complete.
// ranks: 2
#include "chapter.h"

enum { N = 5 };
static MPI_Request requests[N];
static MPI_Status status, statuses[N];
static int values[N], flag, which, count, indices[N];

// Requests 0, 2 and 4 receive those tags. Request 1 is null, and request 3 is persistent and inactive.
static void post(void) {
    ERASE(values);
    for (int i = 0; i < N; i += 2) MPI_Irecv(&values[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
    requests[1] = MPI_REQUEST_NULL;
    MPI_Recv_init(&values[3], 1, MPI_INT, 0, 3, MPI_COMM_SELF, &requests[3]);
    memset(statuses, 1, sizeof statuses);
    memset(&status, 1, sizeof status);
}

// Completes the receive, and leaves its request alone.
static void satisfy(int i) {
    MPI_Request before = requests[i];
    MPI_Status seen;
    int done;
    MPI_Send((int[]){100 + i}, 1, MPI_INT, 0, i, MPI_COMM_SELF);
    do MPI_Request_get_status(requests[i], &done, &seen);
    while (!done);
    CHECK_STATUS(seen, 0, i, 1);
    CHECK_EQ(requests[i], before);
}

static void check_all_ended(void) {
    CHECK_ARRAY(values, 100, -1, 102, -1, 104);
    MPI_Request_free(&requests[3]);
    for (int i = 0; i < N; i++) CHECK_EQ(requests[i], MPI_REQUEST_NULL);
}

static void check_all_statuses(void) {
    for (int i = 0; i < N; i += 2) CHECK_STATUS(statuses[i], 0, i, 1);
    CHECK_EMPTY(statuses[1]);
    CHECK_EMPTY(statuses[3]);
}

static void one(void) {
    post();
    MPI_Test(&requests[0], &flag, &status);
    CHECK(!flag);
    MPI_Request_get_status(requests[0], &flag, &status);
    CHECK(!flag);
    MPI_Request_get_status(MPI_REQUEST_NULL, &flag, &status);
    CHECK(flag);
    CHECK_EMPTY(status);
    satisfy(4), satisfy(2), satisfy(0);
    for (int i = 0; i < 2; i++) MPI_Wait(&requests[i], &statuses[i]);
    for (int i = 2; i < N; i++) {
        MPI_Test(&requests[i], &flag, &statuses[i]);
        CHECK(flag);
    }
    check_all_statuses();
    check_all_ended();
}

static void all(void) {
    post();
    satisfy(0), satisfy(4);
    MPI_Testall(N, requests, &flag, statuses);
    CHECK(!flag);
    CHECK(requests[0] != MPI_REQUEST_NULL && requests[4] != MPI_REQUEST_NULL);
    satisfy(2);
    MPI_Testall(N, requests, &flag, statuses);
    CHECK(flag);
    check_all_statuses();
    check_all_ended();

    post();
    satisfy(2), satisfy(0), satisfy(4);
    MPI_Waitall(N, requests, statuses);
    check_all_statuses();
    check_all_ended();
    MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
}

static void any(void) {
    post();
    MPI_Testany(N, requests, &which, &flag, &status);
    CHECK(!flag);
    CHECK_EQ(which, MPI_UNDEFINED);
    satisfy(2);
    MPI_Testany(N, requests, &which, &flag, &status);
    CHECK(flag);
    CHECK_EQ(which, 2);
    CHECK_STATUS(status, 0, 2, 1);
    for (int i = 4; i >= 0; i -= 4) {
        satisfy(i);
        MPI_Waitany(N, requests, &which, &status);
        CHECK_EQ(which, i);
        CHECK_STATUS(status, 0, i, 1);
    }
    MPI_Waitany(N, requests, &which, &status);
    CHECK_EQ(which, MPI_UNDEFINED);
    CHECK_EMPTY(status);
    which = 0;
    MPI_Testany(N, requests, &which, &flag, &status);
    CHECK(flag);
    CHECK_EQ(which, MPI_UNDEFINED);
    check_all_ended();
}

static void some(void) {
    post();
    MPI_Testsome(N, requests, &count, indices, statuses);
    CHECK_EQ(count, 0);
    satisfy(4), satisfy(2);
    MPI_Waitsome(N, requests, &count, indices, statuses);
    CHECK_EQ(count, 2);
    CHECK_EQ(indices[0] + indices[1], 6);
    for (int i = 0; i < 2; i++) CHECK_STATUS(statuses[i], 0, indices[i], 1);
    satisfy(0);
    MPI_Testsome(N, requests, &count, indices, statuses);
    CHECK_EQ(count, 1);
    CHECK_EQ(indices[0], 0);
    CHECK_STATUS(statuses[0], 0, 0, 1);
    MPI_Waitsome(N, requests, &count, indices, statuses);
    CHECK_EQ(count, MPI_UNDEFINED);
    MPI_Testsome(N, requests, &count, indices, MPI_STATUSES_IGNORE);
    CHECK_EQ(count, MPI_UNDEFINED);
    check_all_ended();
}

#if HAS_MPI_4_1
static void looking_at_many(void) {
    post();
    MPI_Request_get_status_any(N, requests, &which, &flag, &status);
    CHECK(!flag);
    satisfy(4);
    MPI_Request_get_status_any(N, requests, &which, &flag, &status);
    CHECK(flag);
    CHECK_EQ(which, 4);
    CHECK_STATUS(status, 0, 4, 1);
    MPI_Request_get_status_some(N, requests, &count, indices, statuses);
    CHECK_EQ(count, 1);
    CHECK_EQ(indices[0], 4);
    CHECK_STATUS(statuses[0], 0, 4, 1);
    MPI_Request_get_status_all(N, requests, &flag, statuses);
    CHECK(!flag);
    satisfy(0), satisfy(2);
    MPI_Request_get_status_all(N, requests, &flag, statuses);
    CHECK(flag);
    check_all_statuses();
    MPI_Waitall(N, requests, statuses);
    check_all_statuses();
    MPI_Request_get_status_some(N, requests, &count, indices, statuses);
    CHECK_EQ(count, MPI_UNDEFINED);
    check_all_ended();
}
#endif

static void cancelling(void) {
    post();
    // A cancelled receive takes no message, and one that has matched is not cancelled.
    MPI_Request doomed;
    MPI_Irecv(&values[1], 1, MPI_INT, MPI_ANY_SOURCE, 3, MPI_COMM_SELF, &doomed);
    MPI_Cancel(&doomed);
    MPI_Wait(&doomed, &status);
    CHECK(was_cancelled(&status));
    satisfy(0), satisfy(2), satisfy(4);
    MPI_Cancel(&requests[0]);
    MPI_Waitall(N, requests, statuses);
    check_all_statuses();

    // A persistent one can start again.
    MPI_Start(&requests[3]);
    MPI_Cancel(&requests[3]);
    MPI_Wait(&requests[3], &status);
    CHECK(was_cancelled(&status));
    MPI_Start(&requests[3]);
    satisfy(3);
    MPI_Wait(&requests[3], &status);
    CHECK_STATUS(status, 0, 3, 1);
    CHECK(!was_cancelled(&status));
    CHECK_EQ(values[3], 103);
    values[3] = -1;
    check_all_ended();
}

static void a_freed_send_still_arrives(void) {
    static char out[200000], in[sizeof out];
    MPI_Request send;
    MPI_Isend(fill(out, sizeof out, rank), sizeof out, MPI_BYTE, right(), 0, MPI_COMM_WORLD, &send);
    MPI_Request_free(&send);
    CHECK_EQ(send, MPI_REQUEST_NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv(in, sizeof in, MPI_BYTE, left(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_FILLED(in, sizeof in, left());
    MPI_Barrier(MPI_COMM_WORLD);
}

// Request 0 succeeds, and request 1 is truncated.
static void post_a_failure(void) {
    for (int i = 0; i < 2; i++) MPI_Irecv(&values[i], 1, MPI_INT, left(), i, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < 2; i++) MPI_Send((int[]){7, 8}, i + 1, MPI_INT, right(), i, MPI_COMM_WORLD);
    MPI_Sendrecv(NULL, 0, MPI_INT, right(), 2, NULL, 0, MPI_INT, left(), 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    statuses[0].MPI_ERROR = statuses[1].MPI_ERROR = -1;
}

static void failures(void) {
    post_a_failure();
    CHECK_ERROR(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
    CHECK_ERROR(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    CHECK_EQ(requests[0], MPI_REQUEST_NULL);

    post_a_failure();
    MPI_Wait(&requests[0], &status);
    CHECK_ERROR(MPI_Waitsome(2, requests, &count, indices, statuses), MPI_ERR_IN_STATUS);
    CHECK(count == 1 && indices[0] == 1);
    CHECK_ERROR(statuses[0].MPI_ERROR, MPI_ERR_TRUNCATE);

    post_a_failure();
    MPI_Wait(&requests[0], &status);
    CHECK_ERROR(MPI_Waitany(2, requests, &which, &status), MPI_ERR_TRUNCATE);
    CHECK_EQ(which, 1);

    MPI_Request null = MPI_REQUEST_NULL, wrong = (MPI_Request)MPI_COMM_SELF;
    CHECK_ERROR(MPI_Start(&null), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Startall(1, &null), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Cancel(&null), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Request_free(&null), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Wait(&wrong, &status), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Test(&wrong, &flag, &status), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Testany(1, &wrong, &which, &flag, &status), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Testall(-1, &null, &flag, statuses), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Testsome(-1, &null, &count, indices, statuses), MPI_ERR_COUNT);
}

int main(void) {
    start();
    one();
    all();
    any();
    some();
#if HAS_MPI_4_1
    looking_at_many();
#endif
    cancelling();
    a_freed_send_still_arrives();
    WITH_ERRORS_RETURNED failures();
    return finish();
}
