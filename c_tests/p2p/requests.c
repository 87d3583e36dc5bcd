// Every way to complete, look at, cancel, free and restart a request.
#include "check.h"

#define WORLD MPI_COMM_WORLD

static void completions(int peer) {
    int in[3], index, flag, count, indices[4];
    MPI_Request requests[4] = {[3] = MPI_REQUEST_NULL};
    MPI_Status statuses[4];
    for (int tag = 0; tag < 3; tag++) MPI_Irecv(in + tag, 1, MPI_INT, peer, tag, WORLD, requests + tag);
    MPI_Testany(4, requests, &index, &flag, statuses);
    CHECK(!flag && index == MPI_UNDEFINED);
    MPI_Testsome(4, requests, &count, indices, statuses);
    CHECK_EQ(count, 0);
    MPI_Barrier(WORLD);
    MPI_Send(&(int){11}, 1, MPI_INT, peer, 1, WORLD);
    do MPI_Request_get_status(requests[1], &flag, statuses);
    while (!flag);
    MPI_Testall(4, requests, &flag, statuses);
    CHECK(!flag && requests[1] != MPI_REQUEST_NULL);
    MPI_Waitany(4, requests, &index, statuses);
    CHECK(index == 1 && in[1] == 11 && requests[1] == MPI_REQUEST_NULL && statuses->MPI_TAG == 1);
    MPI_Barrier(WORLD);
    MPI_Send(&(int){12}, 1, MPI_INT, peer, 2, WORLD);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 2 && in[2] == 12);
    MPI_Cancel(requests);
    MPI_Wait(requests, statuses);
    MPI_Test_cancelled(statuses, &flag);
    CHECK(flag);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    CHECK_EQ(count, MPI_UNDEFINED);
    MPI_Test(requests, &flag, statuses);
    CHECK(flag && statuses->MPI_SOURCE == MPI_ANY_SOURCE && count_of(statuses, MPI_INT) == 0);
}

static void persistent(int peer) {
    static char out[100000], in[100000];
    MPI_Request requests[2];
    MPI_Recv_init(in, sizeof in, MPI_BYTE, peer, 7, WORLD, requests);
    MPI_Send_init(out, sizeof out, MPI_BYTE, peer, 7, WORLD, requests + 1);
    for (int round = 0; round < 3; round++) {
        fill(out, sizeof out, round);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_FILLED(in, sizeof in, round);
    }
    fill(out, sizeof out, 9);
    MPI_Start(requests + 1);
    MPI_Request_free(requests);
    MPI_Request_free(requests + 1);
    MPI_Recv(in, sizeof in, MPI_BYTE, peer, 7, WORLD, MPI_STATUS_IGNORE);
    CHECK_FILLED(in, sizeof in, 9);
}

static void exchanges(int peer) {
    int value = rank, other = -1;
    MPI_Message message;
    MPI_Request request;
    MPI_Status status;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, peer, 8, peer, 8, WORLD, &status);
    MPI_Isendrecv(&value, 1, MPI_INT, peer, 8, &other, 1, MPI_INT, peer, 8, WORLD, &request);
    MPI_Wait(&request, &status);
    CHECK(value == peer && other == rank);
    MPI_Send(&(int){1}, 1, MPI_INT, peer, 9, WORLD);
    MPI_Send(&(int){2}, 1, MPI_INT, peer, 9, WORLD);
    MPI_Mprobe(peer, 9, WORLD, &message, &status);
    MPI_Recv(&other, 1, MPI_INT, peer, 9, WORLD, &status);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    CHECK(value == 1 && other == 2 && message == MPI_MESSAGE_NULL);
    MPI_Sendrecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, &other, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && other == 2);
}

int main(void) {
    start();
    completions(!rank);
    persistent(!rank);
    exchanges(!rank);
    return finish();
}
