// Every kind of message completes while its sender, its receiver or both stay out of MPI.
// ours: other libraries need calls.
// variant: MPIR_CVAR_CH4_CMA_ENABLE=0
#include "progress/away.h"

enum { SENDER = 1, RECEIVER = 2, MOST = 600, ROOM = 6 << 20 };
static char *buffer;
static int number;

static void transfer(int absent, int expected, int synchronous, int count, int bytes) {
    static MPI_Request requests[MOST];
    int stays_away = absent & (rank ? RECEIVER : SENDER);
    number++;
    rank ? memset(buffer, 0, count * bytes) : fill(buffer, count * bytes, number);
    if (rank != expected) stay_away_until("posted", number);
    for (int at = 0; at < count; at++) {
        if (rank) MPI_Irecv(buffer + at * bytes, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, requests + at);
        else (synchronous ? MPI_Issend : MPI_Isend)(buffer + at * bytes, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, requests + at);
    }
    if (rank == expected) tell("posted", number);
    if (stays_away && absent == (SENDER | RECEIVER) && rank) {
        stay_away_until_filled(buffer, count * bytes, number);
        tell("done", number);
    }
    if (stays_away) stay_away_until("done", number);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (!stays_away) tell("done", number);
    CHECK_FILLED(buffer, count * bytes, number);
}

// The receiver is in a wait when the message comes, but that ends with the message before it.
static void behind_another(int micros) {
    enum { BYTES = 1 << 20 };
    MPI_Request request;
    number++;
    rank ? memset(buffer, 0, BYTES) : fill(buffer, BYTES, number);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank) {
        MPI_Irecv(buffer, BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        stay_away_until_filled(buffer, BYTES, number);
        tell("done", number);
    } else {
        usleep(micros);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
        MPI_Isend(buffer, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        stay_away_until("done", number);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void) {
    start();
    buffer = allocate(ROOM);
    // The first is the first contact between the two, and the third overfills a ring.
    for (int absent = SENDER | RECEIVER; absent > 0; absent--)
        for (int expected = 1; expected >= 0; expected--) {
            transfer(absent, expected, 0, 1, 4 << 20);
            transfer(absent, expected, 0, 1, 2000);
            transfer(absent, expected, 0, MOST, 10000);
            transfer(absent, expected, 1, 3, 8);
            transfer(absent, expected, 0, 4, 100000);
        }
    for (int micros = 1; micros < 20000; micros *= 2) behind_another(micros);
    return finish();
}
