// Very many requests and partitions stay right. A search through all of them in each call would take minutes.
// ours: other MPIs search through all.
// once: it sends only to itself.
// ranks: 1
#include "chapters/chapter.h"

enum { MANY = 400000 };

// The requests are of two endpoints, and complete from the front.
static void drained_by_waitany(void) {
    static MPI_Request requests[MANY];
    static int got[MANY];
    MPI_Comm comms[2] = {MPI_COMM_SELF};
    MPI_Comm_dup(MPI_COMM_SELF, comms + 1);
    for (int at = 0; at < MANY; at++) MPI_Irecv(got + at, 1, MPI_INT, 0, 0, comms[at >= MANY / 2], requests + at);
    for (int at = 0, index; at < MANY; at++) {
        MPI_Send(&at, 1, MPI_INT, 0, 0, comms[at >= MANY / 2]);
        MPI_Waitany(MANY, requests, &index, MPI_STATUS_IGNORE);
        CHECK(index == at && got[at] == at);
    }
    MPI_Comm_free(comms + 1);
}

// The receiver has one partition for all of the sender's.
static void asked_after_each_partition(void) {
#if MPI_VERSION >= 4
    static char sent[MANY], received[MANY];
    MPI_Request requests[2];
    int arrived = 0;
    fill(sent, MANY, 1);
    MPI_Psend_init(sent, MANY, 1, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, requests);
    MPI_Precv_init(received, 1, MANY, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, requests + 1);
    MPI_Startall(2, requests);
    for (int at = 0; at < MANY; at++) {
        MPI_Parrived(requests[1], 0, &arrived);
        CHECK(!arrived);
        MPI_Pready(at, requests[0]);
    }
    for (int at = 0; at < 2; at++) MPI_Wait(requests + at, MPI_STATUS_IGNORE), MPI_Request_free(requests + at);
    CHECK_FILLED(received, MANY, 1);
#endif
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    drained_by_waitany();
    asked_after_each_partition();
    return finish();
}
