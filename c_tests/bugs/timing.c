// A program that loses time in the way that its argument names. timing.sh reads its report.
// flags: -O0
#include "check.h"

#include <pthread.h>

static void *listen_for_stop(void *unused) {
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return unused;
}

int main(int argc, char **argv) {
    int provided, me;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    if (!strcmp(argv[1], "turns")) {
        MPI_Pcontrol(0);
        MPI_Allreduce(MPI_IN_PLACE, &provided, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        MPI_Pcontrol(1);
        for (int step = 0; step < 8; step++) {
            if (step % 2 == me) usleep(100000);
            MPI_Barrier(MPI_COMM_WORLD); // turns
        }
    } else if (!strcmp(argv[1], "idle")) {
        pthread_t listener;
        pthread_create(&listener, NULL, listen_for_stop, NULL);
        sleep(1);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
        pthread_join(listener, NULL);
    } else if (!strcmp(argv[1], "late")) {
        sleep(me);
    } else {
        MPI_Abort(MPI_COMM_WORLD, 3);
    }
    return MPI_Finalize();
}
