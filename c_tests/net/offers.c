// Long receives that are posted first get their messages in order, with short ones, cancels and a truncation among them.
#include "check.h"

enum { BYTES = 300000, COUNT = 7, CANCELLED = 1 };

int main(void) {
    const int lens[COUNT - 1] = {BYTES, 8, BYTES - 1, 40000, BYTES + 1, BYTES};
    start();
    return_errors();
    for (int round = 0; round < 20; round++) {
        MPI_Request requests[COUNT];
        MPI_Status status;
        char *buffers[COUNT];
        int is_cancelled;
        for (int at = 0; at < COUNT; at++) {
            buffers[at] = fill(allocate(BYTES + 1), BYTES + 1, rank ? 99 : at);
            if (rank == 1) MPI_Irecv(buffers[at], BYTES, MPI_BYTE, 0, round == at ? MPI_ANY_TAG : 0, MPI_COMM_WORLD, &requests[at]);
        }
        if (rank == 1 && round % 2) {
            MPI_Cancel(&requests[CANCELLED]);
            MPI_Wait(&requests[CANCELLED], &status);
            MPI_Test_cancelled(&status, &is_cancelled);
            CHECK(is_cancelled);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        for (int message = 0, at = 0; message < COUNT - 1; message++, at++) {
            if (rank == 0) {
                MPI_Send(buffers[message], lens[message], MPI_BYTE, 1, 0, MPI_COMM_WORLD);
                continue;
            }
            if (at == CANCELLED && round % 2) at++;
            int is_cut = lens[message] > BYTES;
            CHECK_EQ(MPI_Wait(&requests[at], &status) != MPI_SUCCESS, is_cut);
            if (!is_cut) CHECK_EQ(count_of(&status, MPI_BYTE), lens[message]);
            if (!is_cut) CHECK_FILLED(buffers[at], lens[message], message);
            CHECK_EQ((unsigned char)buffers[at][BYTES], pattern(BYTES, 99));
        }
        if (rank == 1 && round % 2 == 0) MPI_Cancel(&requests[COUNT - 1]), MPI_Wait(&requests[COUNT - 1], MPI_STATUS_IGNORE);
        for (int at = 0; at < COUNT; at++) free(buffers[at]);
    }
    return finish();
}
