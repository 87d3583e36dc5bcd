// After many probes and tests that find nothing, the next one finds what has come.
#include "check.h"

enum { MANY = 200 };

int main(void) {
    MPI_Request requests[MANY];
    int values[MANY], indices[MANY], found;
    start();
    for (int tag = 0; tag < MANY; tag++) MPI_Irecv(values + tag, 1, MPI_INT, !rank, tag, MPI_COMM_WORLD, requests + tag);
    for (int tag = MANY - 1; tag >= 0; tag -= 7) {
        for (int again = 0; again < 50; again++) {
            MPI_Iprobe(MPI_ANY_SOURCE, MANY, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
            CHECK(!found);
            MPI_Testsome(MANY, requests, &found, indices, MPI_STATUSES_IGNORE);
            CHECK_EQ(found, 0);
            MPI_Test(requests + tag, &found, MPI_STATUS_IGNORE);
            CHECK(!found);
            MPI_Testany(2, (MPI_Request[]){MPI_REQUEST_NULL, requests[tag]}, indices, &found, MPI_STATUS_IGNORE);
            CHECK(!found && indices[0] == MPI_UNDEFINED);
            MPI_Testany(1, (MPI_Request[]){MPI_REQUEST_NULL}, indices, &found, MPI_STATUS_IGNORE);
            CHECK(found && indices[0] == MPI_UNDEFINED);
        }
        // The same array, but for one request that is done.
        MPI_Request other = requests[tag];
        MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests + tag);
        MPI_Testsome(MANY, requests, &found, indices, MPI_STATUSES_IGNORE);
        CHECK(found == 1 && indices[0] == tag);
        requests[tag] = other;
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Send(&tag, 1, MPI_INT, !rank, tag, MPI_COMM_WORLD);
        MPI_Send(&tag, 1, MPI_INT, !rank, MANY, MPI_COMM_WORLD);
        do MPI_Iprobe(!rank, MANY, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        while (!found);
        MPI_Recv(&found, 1, MPI_INT, !rank, MANY, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Testsome(MANY, requests, &found, indices, MPI_STATUSES_IGNORE);
        CHECK(found == 1 && indices[0] == tag && values[tag] == tag);
    }
    for (int tag = 0; tag < MANY; tag++)
        if (requests[tag] != MPI_REQUEST_NULL) MPI_Cancel(requests + tag);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    return finish();
}
