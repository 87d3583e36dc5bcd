// For harmless.sh: programs that a trace must not disturb.
// usage: harmless limit BYTES | locks | churn
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include "progress/away.h"

#define WORLD MPI_COMM_WORLD

static void chatter(int calls) {
    for (int value = 0; calls > 0; calls--) MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void *lock_data(void *unused) {
    int descriptor = open("data", O_WRONLY);
    CHECK(!lockf(descriptor, F_LOCK, 0));
    close(descriptor);
    return unused;
}

// Rank 1 has the trace's lock, as if it were writing, and another of its threads waits for a lock of rank 0's. So the kernel
// sees a deadlock if rank 0 waits there for the trace's lock.
static void locks(void) {
    pthread_t thread;
    int descriptor = open(rank ? getenv("MPIR_CVAR_TRACE") : "data", O_CREAT | O_WRONLY, 0600);
    if (rank == 0) {
        CHECK(!lockf(descriptor, F_LOCK, 0));
        tell("locked", 0), stay_away_until("locked", 1), usleep(50000);
        chatter(2000);
        close(descriptor);
    } else {
        stay_away_until("locked", 0);
        CHECK(!lockf(descriptor, F_LOCK, 1));
        pthread_create(&thread, NULL, lock_data, NULL);
        tell("locked", 1), usleep(300000);
        close(descriptor);
        pthread_join(thread, NULL);
    }
}

// Makes, uses and frees each kind of object that the trace knows of.
static void churn(int rounds) {
    for (int round = 0; round < rounds; round++) {
        int out[2] = {round, rank}, in[2], is_cancelled;
        MPI_Request pair[2];
        MPI_Status status;
        MPI_Comm comm;
        MPI_Psend_init(out, 2, 1, MPI_INT, !rank, 0, WORLD, MPI_INFO_NULL, pair);
        MPI_Precv_init(in, 2, 1, MPI_INT, !rank, 0, WORLD, MPI_INFO_NULL, pair + 1);
        MPI_Startall(2, pair), MPI_Pready_range(0, 1, pair[0]), MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
        CHECK(in[0] == round && in[1] == !rank);
        MPI_Request_free(pair), MPI_Request_free(pair + 1);

        MPI_Issend(out, 1, MPI_INT, !rank, 1 + round, WORLD, pair);
        MPI_Cancel(pair), MPI_Wait(pair, &status), MPI_Test_cancelled(&status, &is_cancelled);
        CHECK(is_cancelled);

        // The message comes after its communicator has gone.
        MPI_Comm_dup(WORLD, &comm), MPI_Comm_set_name(comm, "brief");
        if (rank == 1) MPI_Comm_free(&comm);
        MPI_Barrier(WORLD);
        if (rank == 0) MPI_Send(out, 1, MPI_INT, 1, 0, comm), MPI_Comm_free(&comm);
    }
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    start_with(MPI_THREAD_FUNNELED);
    if (!strcmp(argv[1], "limit")) {
        rlim_t bytes = atol(argv[2]) * (rank + 1);
        CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}));
        chatter(3000);
    } else if (!strcmp(argv[1], "locks")) {
        locks();
    } else {
        churn(500);
        long before = mallinfo2().uordblks;
        churn(3000);
        long grown = mallinfo2().uordblks - before;
        if (grown > 60000) FAIL("the heap has grown by %ld bytes", grown);
    }
    return finish();
}
