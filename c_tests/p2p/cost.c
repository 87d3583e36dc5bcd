// An eager send and its receive make no system call and no allocation. A filter traps the first, and malloc is ours.
// ours: it is a promise of ours.
// once: a network needs system calls.
// env: MPIR_CVAR_CH4_PROGRESS_THROTTLE=0
// variant: ON_MAIN_THREAD=1
// variant: ON_OWN_ENDPOINT=1
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "check.h"

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
static __thread long allocations;
static volatile long calls, counted[2];

void *malloc(size_t bytes) { return allocations++, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return allocations++, __libc_calloc(count, bytes); }
void *realloc(void *old, size_t bytes) { return allocations++, __libc_realloc(old, bytes); }
static void count_call(int signal) { calls += signal == SIGSYS; }

static MPI_Comm comm = MPI_COMM_WORLD;

static void begin(void) {
    start_with(getenv("ON_OWN_ENDPOINT") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED);
    if (getenv("ON_OWN_ENDPOINT")) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
}

static void round_trips(int rounds) {
    for (int turn = 0; turn < rounds; turn++) {
        long words[2][64] = {{turn}, {turn}};
        MPI_Request request;
        int count = turn % 2 ? 1 : 64;
        if (turn % 3) MPI_Irecv(words[1], count, MPI_LONG, !rank, 0, comm, &request);
        MPI_Send(words[0], count, MPI_LONG, !rank, 0, comm);
        if (turn % 3) MPI_Wait(&request, MPI_STATUS_IGNORE);
        else MPI_Recv(words[1], count, MPI_LONG, !rank, 0, comm, MPI_STATUS_IGNORE);
        CHECK_EQ(words[1][0], turn);
    }
}

// The filter is this thread's alone, and lets it leave the handler, read the clock and end.
static void *measure(void *unused) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    // MPI's main thread is the one that starts it.
    if (getenv("ON_MAIN_THREAD")) begin();
    round_trips(1500);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules})) counted[0] = -1;
    else {
        allocations = 0;
        round_trips(600);
        counted[0] = calls, counted[1] = allocations;
        syscall(SYS_getpid);
    }
    syscall(SYS_exit, 0);
    return unused;
}

int main(void) {
    pthread_t thread;
    if (!getenv("ON_MAIN_THREAD")) begin();
    signal(SIGSYS, count_call);
    pthread_create(&thread, NULL, measure, NULL);
    pthread_join(thread, NULL);
    if (counted[0] < 0) skip("seccomp is not available");
    CHECK_EQ(counted[0], 0);
    CHECK_EQ(counted[1], 0);
    CHECK_EQ(calls, 1);
    return finish();
}
