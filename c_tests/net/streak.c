// After a long conversation with one peer, a rank still wakes for that peer and hears another.
// ranks: 2 3
#include "progress/away.h"

static void converse(void) {
    for (int turn = 0; turn < 4000; turn++) {
        int value = turn;
        if (rank == turn % 2) MPI_Send(&value, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD);
        else MPI_Recv(&value, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, turn);
    }
}

// Rank 0 is asleep by the time that `from` speaks.
static void speak_late(int from) {
    int value = rank;
    if (rank == from) {
        usleep(100000);
        MPI_Ssend(&value, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
    } else if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, from);
    }
}

int main(void) {
    start();
    for (int round = 0; round < 3 && rank < 2; round++) {
        converse();
        speak_late(1);
    }
    if (size > 2) {
        if (rank < 2) converse();
        if (rank == 0) tell("conversed", 0);
        if (rank == 2) stay_away_until("conversed", 0);
        speak_late(2);
        if (rank < 2) converse();
    }
    return finish();
}
