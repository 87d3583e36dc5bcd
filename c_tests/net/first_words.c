// Ranks that all begin by sending to each other, and so connect from both ends at once, lose no order.
// ranks: 2 6
#include "check.h"

int main(void) {
    enum { MESSAGES = 300, LONGEST = 20000 };
    char *out = fill(allocate(LONGEST + MESSAGES), LONGEST + MESSAGES, 1), *in = allocate(LONGEST);
    start();
    MPI_Request *requests = allocate(MESSAGES * size * sizeof *requests);
    for (int at = 0; at < MESSAGES * size; at++) {
        int number = at / size, done;
        MPI_Isend(out + number, number * 7919 % LONGEST, MPI_BYTE, at % size, number, MPI_COMM_WORLD, &requests[at]);
        if (number > 20) MPI_Test(&requests[at], &done, MPI_STATUS_IGNORE);
    }
    for (int at = 0; at < MESSAGES * size; at++) {
        MPI_Status status;
        MPI_Recv(in, LONGEST, MPI_BYTE, at % size, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        CHECK_EQ(status.MPI_TAG, at / size);
        CHECK_EQ(count_of(&status, MPI_BYTE), at / size * 7919 % LONGEST);
        CHECK(!memcmp(in, out + at / size, count_of(&status, MPI_BYTE)));
    }
    MPI_Waitall(MESSAGES * size, requests, MPI_STATUSES_IGNORE);
    return finish();
}
