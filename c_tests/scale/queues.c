// Fills and empties every queue, and passes every array of requests, with as many entries as its argument says.
#include "check.h"

static int count, *words, *indices;
static MPI_Request *requests;

// Visits all numbers below `count` in a scattered order.
static int scattered(int step) { return (int)((long)step * 7919 % count); }

static void post_receives(void) {
    for (int at = 0; at < count; at++) MPI_Irecv(words + at, 1, MPI_INT, 0, at, MPI_COMM_WORLD, requests + at);
}

static void send_all(void) {
    for (int at = 0; at < count; at++) MPI_Send(&at, 1, MPI_INT, 0, at, MPI_COMM_WORLD);
}

static void cancel_all(void) {
    MPI_Status status;
    for (int step = 0; step < count; step++) MPI_Cancel(requests + scattered(step));
    for (int at = 0, cancelled; at < count; at++) {
        MPI_Wait(requests + at, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
}

// The sends are all under way, and arrive a few at each poll.
static void complete(int way) {
    MPI_Request *sends = allocate(count * sizeof *sends);
    post_receives();
    for (int at = 0; at < count; at++) MPI_Issend(&count, 1, MPI_INT, 0, at, MPI_COMM_WORLD, sends + at);
    for (int left = count, some = 1, index; left > 0; left -= some) {
        if (way == 0) MPI_Waitsome(count, requests, &some, indices, MPI_STATUSES_IGNORE);
        if (way == 1) MPI_Testsome(count, requests, &some, indices, MPI_STATUSES_IGNORE);
        if (way == 2) MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
        if (way == 3) MPI_Testany(count, requests, &index, &some, MPI_STATUS_IGNORE);
        if (way == 4) MPI_Testall(count, requests, &some, MPI_STATUSES_IGNORE), some *= count;
    }
    MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
    for (int at = 0; at < count; at++) CHECK(requests[at] == MPI_REQUEST_NULL && words[at] == count);
}

int main(int arguments, char **texts) {
    CHECK(arguments == 2);
    count = atoi(texts[1]);
    words = allocate(count * sizeof *words), indices = allocate(count * sizeof *indices);
    requests = allocate(count * sizeof *requests);
    start();

    post_receives();
    cancel_all();
    for (int at = 0; at < count; at++) MPI_Issend(words, 1, MPI_INT, 0, at, MPI_COMM_WORLD, requests + at);
    cancel_all();
    for (int way = 0; way < 5; way++) complete(way);

    send_all();
    for (int step = 0; step < count; step++) {
        MPI_Recv(words, 1, MPI_INT, step % 2 ? 0 : MPI_ANY_SOURCE, scattered(step), MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(words[0], scattered(step));
    }

    // Communicators are freed beside many requests.
    post_receives();
    for (int round = 0; round < count / 4; round++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Comm_free(&comm);
    }
    send_all();
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    return finish();
}
