// A long blocking transfer leaves nothing urgent behind, so it must not set the progress thread's short timer.
// ours: it is a promise of ours.
// once: a network keeps bytes of its own after a send.
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "check.h"

enum { BYTES = 1 << 20 };
static __thread int short_timers;

int timerfd_settime(int timer, int flags, const struct itimerspec *value, struct itimerspec *old) {
    short_timers += value->it_value.tv_sec == 0 && value->it_value.tv_nsec > 0 && value->it_value.tv_nsec < 1000000;
    return syscall(SYS_timerfd_settime, timer, flags, value, old);
}

int main(void) {
    MPI_Request request;
    start();
    char *buffer = allocate(BYTES);
    for (int turn = 0; turn < 100; turn++) {
        if (turn % 2 == rank) MPI_Send(fill(buffer, BYTES, turn), BYTES, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
        else MPI_Recv(buffer, BYTES, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(buffer, BYTES, turn);
    }
    CHECK_EQ(short_timers, 0);

    // Nor does a send to a rank that has been waiting for a while. A busy machine may keep that from its wait at times.
    enum { TURNS = 20 };
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) usleep(20000), MPI_Isend(fill(buffer, BYTES, turn), BYTES, MPI_BYTE, 1, 2, MPI_COMM_WORLD, &request);
        else MPI_Irecv(buffer, BYTES, MPI_BYTE, 0, 2, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_FILLED(buffer, BYTES, turn);
    }
    CHECK(rank == 1 || short_timers < TURNS / 2);
    short_timers = 0;

    // A send that is left to a sleeping receiver does set it.
    for (int turn = 0; turn < 20; turn++) {
        if (rank == 1) usleep(2000);
        if (rank == 0) MPI_Isend(buffer, BYTES, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &request);
        else MPI_Irecv(buffer, BYTES, MPI_BYTE, 0, 1, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK(rank == 1 || short_timers > 0);
    return finish();
}
