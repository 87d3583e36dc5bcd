// A send that has not been matched can be cancelled, with no call by its receiver.
// ours: MPICH does not cancel sends.
#include "progress/away.h"

int main(void) {
    int flag;
    start();
    if (rank == 0) {
        MPI_Request request;
        MPI_Status status;
        MPI_Issend(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &flag);
        CHECK(flag);
        tell("cancelled", 0);
    }
    stay_away_until("cancelled", 0);
    MPI_Iprobe(0, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    return finish();
}
