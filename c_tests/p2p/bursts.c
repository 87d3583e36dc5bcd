// Small messages that have piled up reach the right receives, whatever interrupts their row.
// ranks: 2 3 10
#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { ROW = 150, ROOM = 200, ROUNDS = 40, GAP = 0x55 };
enum oddity { NONE, LONG, SWAPPED, STRIDED, TRUNCATED, WILD, SYNCHRONOUS, ODDITIES };

static int length(int at, enum oddity oddity) { return oddity == LONG ? ROOM : 2 + 2 * (at % 47); }

static void send_row(int round, int odd) {
    static char out[ROW][ROOM];
    MPI_Request requests[ROW];
    for (int turn = 0; turn < ROW; turn++) {
        int at = round % ODDITIES == SWAPPED && turn / 2 == odd / 2 ? turn ^ 1 : turn;
        enum oddity oddity = at == odd ? round % ODDITIES : NONE;
        fill(out[at], ROOM, round + at + rank);
        (oddity == SYNCHRONOUS ? MPI_Issend : MPI_Isend)(out[at], length(at, oddity), MPI_BYTE, 0, at, WORLD,
                                                         requests + at);
    }
    MPI_Waitall(ROW, requests, MPI_STATUSES_IGNORE);
}

static void receive_row(int round, int odd, int from, MPI_Datatype spaced) {
    static char in[ROW][ROOM + 1];
    MPI_Request requests[ROW];
    MPI_Status statuses[ROW];
    memset(in, GAP, sizeof in);
    for (int at = 0; at < ROW; at++) {
        enum oddity oddity = at == odd ? round % ODDITIES : NONE;
        int room = oddity == TRUNCATED ? 1 : oddity == STRIDED ? ROOM / 2 : ROOM, wild = oddity == WILD;
        MPI_Irecv(in[at], room, oddity == STRIDED ? spaced : MPI_BYTE, wild ? MPI_ANY_SOURCE : from,
                  wild ? MPI_ANY_TAG : at, WORLD, requests + at);
    }
    MPI_Send(NULL, 0, MPI_BYTE, from, 0, WORLD);
    usleep(300);
    CHECK_ERROR(MPI_Waitall(ROW, requests, statuses), round % ODDITIES == TRUNCATED ? MPI_ERR_IN_STATUS : MPI_SUCCESS);
    for (int at = 0; at < ROW; at++) {
        enum oddity oddity = at == odd ? round % ODDITIES : NONE;
        int len = length(at, oddity), count, stride = oddity == STRIDED ? 2 : 1;
        if (oddity == TRUNCATED) {
            CHECK_ERROR(statuses[at].MPI_ERROR, MPI_ERR_TRUNCATE);
            CHECK_EQ(in[at][1], GAP);
            continue;
        }
        if (round % ODDITIES == TRUNCATED && statuses[at].MPI_ERROR == MPI_ERR_PENDING)
            MPI_Wait(requests + at, statuses + at);
        MPI_Get_count(statuses + at, MPI_BYTE, &count);
        CHECK(count == len && statuses[at].MPI_SOURCE == from && statuses[at].MPI_TAG == at);
        CHECK(requests[at] == MPI_REQUEST_NULL && in[at][stride * len] == GAP);
        for (int byte = 0; byte < len; byte++) in[at][byte] = in[at][stride * byte];
        CHECK_FILLED(in[at], len, round + at + from);
    }
}

int main(void) {
    MPI_Datatype spaced;
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &spaced);
    MPI_Type_commit(&spaced);
    for (int round = 0; round < (size > 3 ? ODDITIES : ROUNDS); round++) {
        int odd = round * 13 % ROW;
        for (int from = 1; from < size && rank == 0; from++) receive_row(round, odd, from, spaced);
        if (rank == 0) continue;
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        send_row(round, odd);
    }
    MPI_Type_free(&spaced);
    return finish();
}
