// A program with the mistake that its argument names. mistakes.sh runs it, with no option.
// flags: -O0
#include "cases.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

static int me, ranks, value, result;

static void ring(void) {
    MPI_Recv(&value, 1, MPI_INT, (me + 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // ring
}

static void barrier(void) {
    if (me == 0) MPI_Ssend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); // ssend
    MPI_Barrier(MPI_COMM_WORLD);                                      // barrier
}

static void locks(void) {
    MPI_Win win;
    MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (me == 0) MPI_Win_fence(0, win); // fence
    MPI_Barrier(MPI_COMM_WORLD);
}

static void *late_sender(void *unused) {
    sleep(6);
    MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    return unused;
}

// Both ranks wait for each other, but another thread will send.
static void thread(void) {
    pthread_t sender;
    if (me == 0) pthread_create(&sender, NULL, late_sender, NULL);
    MPI_Recv(&result, 1, MPI_INT, 1 - me, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (me == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (me == 0) pthread_join(sender, NULL);
}

static void slow(void) {
    if (me == 0) sleep(6);
    MPI_Barrier(MPI_COMM_WORLD); // slow
}

static void functions(void) {
    if (me == 0) MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (me != 0) MPI_Allreduce(&value, &result, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // allreduce
}

static void operations(void) { MPI_Allreduce(&value, &result, 1, MPI_INT, me ? MPI_SUM : MPI_MAX, MPI_COMM_WORLD); }

static void roots(void) { MPI_Bcast(&value, 1, MPI_INT, me, MPI_COMM_WORLD); }

static void argument(void) {
    MPI_Send(&value, -1, MPI_INT, 0, 0, MPI_COMM_WORLD); // argument
}

static void crash(void) {
    static int *volatile nowhere;
    *nowhere = 1; // crash
}

static void leave(int signal) { _exit(signal == SIGSEGV ? 42 : 1); }

static void handled(void) { crash(); }

// The progress thread finds the buffer of a receive gone.
static void unmapped(void) {
    int len = 8 << 20;
    char *memory = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Request request;
    MPI_Datatype gaps;
    MPI_Type_vector(len / 64, 32, 64, MPI_BYTE, &gaps);
    MPI_Type_commit(&gaps);
    if (me == 0) {
        MPI_Irecv(memory, 1, gaps, 1, 0, MPI_COMM_WORLD, &request);
        mprotect(memory, len, PROT_NONE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == 1) {
        usleep(100000);
        MPI_Send(memory, 1, gaps, 0, 0, MPI_COMM_WORLD);
    }
    sleep(20);
}

int main(int argc, char **argv) {
    const struct named_case all[] = {CASE(ring), CASE(barrier), CASE(locks), CASE(thread), CASE(slow), CASE(functions),
                                     CASE(roots), CASE(argument), CASE(crash), CASE(operations), CASE(handled), CASE(unmapped), {0}};
    int provided;
    if (!strcmp(argv[1], "handled")) signal(SIGSEGV, leave);
    MPI_Init_thread(&argc, &argv, !strcmp(argv[1], "thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    find_case(all, argv[1])(); // main
    return MPI_Finalize();
}
