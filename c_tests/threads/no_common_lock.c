// Threads on their own communicators share no lock: one goes on while another is held up in the middle of a send.
// ours: the endpoints are ours.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "check.h"

static MPI_Comm comms[2];
static char *page;
static atomic_int is_held, is_done;

// The library is copying from the page, under its lock.
static void hold(int number) {
    (void)number;
    is_held = 1;
    while (!is_done) usleep(1000);
    mprotect(page, 1, PROT_READ);
}

static void ping_pong(MPI_Comm comm) {
    for (int round = 0; round < 100; round++) {
        int value = round + rank;
        MPI_Sendrecv_replace(&value, 1, MPI_INT, !rank, 0, !rank, 0, comm, MPI_STATUS_IGNORE);
        CHECK_EQ(value, round + !rank);
    }
}

static void *held(void *unused) {
    char byte = 1;
    ping_pong(comms[0]);
    MPI_Sendrecv(page, 1, MPI_BYTE, !rank, 0, &byte, 1, MPI_BYTE, !rank, 0, comms[0], MPI_STATUS_IGNORE);
    CHECK_EQ(byte, 0);
    return unused;
}

static void *free_running(void *unused) {
    while (!is_held) usleep(1000);
    ping_pong(comms[1]);
    is_done = 1;
    return unused;
}

int main(void) {
    pthread_t threads[2];
    start_with(MPI_THREAD_MULTIPLE);
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, hold);
    for (int at = 0; at < 2; at++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[at]);
    for (int at = 0; at < 2; at++) CHECK(!pthread_create(&threads[at], NULL, at ? free_running : held, NULL));
    for (int at = 0; at < 2; at++) pthread_join(threads[at], NULL), MPI_Comm_free(&comms[at]);
    return finish();
}
