// Programs with one known fault each, for the trace and the report.
// usage: timeline late-rank|late-receives|overlap|hang
#include <pthread.h>

#include "../progress/away.h"

enum { LONG = 16 << 20, ROUNDS = 8 };
#define WORLD MPI_COMM_WORLD

static void *probe_often(void *unused) {
    pthread_setname_np(pthread_self(), "a \"poller\"");
    for (int round = 0, found; round < 20000; round++) MPI_Iprobe(0, 99, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    return unused;
}

int main(int argc, char **argv) {
    char *out = fill(allocate(LONG), LONG, 1), *in = allocate(LONG);
    MPI_Request requests[2];
    MPI_Comm named;
    pthread_t thread;
    CHECK(argc > 1);
    start_with(MPI_THREAD_MULTIPLE);
    MPI_Comm_dup(WORLD, &named), MPI_Comm_set_name(named, "<b>\"halo\"\\\n");
    for (int round = 0; round < ROUNDS; round++) {
        if (strcmp(argv[1], "late-rank") == 0) {
            usleep(rank == 1 ? 50000 : 1000);
            MPI_Allreduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_MAX, WORLD);
        } else if (strcmp(argv[1], "late-receives") == 0) {
            MPI_Isend(out, LONG, MPI_CHAR, !rank, 0, named, requests);
            MPI_Barrier(WORLD), usleep(20000);
            MPI_Irecv(in, LONG, MPI_CHAR, !rank, 0, named, requests + 1);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        } else if (strcmp(argv[1], "overlap") == 0) {
            // Two short messages are received in the other order, and a long one while its receiver is away.
            for (int tag = 1; tag <= 2; tag++) rank ? MPI_Recv(in, 2, MPI_CHAR, 0, 3 - tag, named, MPI_STATUS_IGNORE) : MPI_Send(out, tag, MPI_CHAR, 1, tag, named);
            if (rank) MPI_Irecv(in, LONG, MPI_CHAR, 0, 0, named, requests), tell("posted", round), stay_away_until("sent", round);
            else stay_away_until("posted", round), MPI_Send(out, LONG, MPI_CHAR, 1, 0, named), tell("sent", round);
            if (rank) MPI_Wait(requests, MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(in, 1, MPI_CHAR, !rank, 0, WORLD, MPI_STATUS_IGNORE);
        }
    }
    if (strcmp(argv[1], "overlap") == 0) pthread_create(&thread, NULL, probe_often, NULL), pthread_join(thread, NULL);
    MPI_Comm_free(&named);
    return finish();
}
