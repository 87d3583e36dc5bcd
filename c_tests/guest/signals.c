// A handler for a fault that is met inside MPI runs on whichever thread met it. It may ask who it is, and other calls fail.
// ours: other MPIs promise none of this.
// once: the kernel reports a fault in a socket's buffer as an error.
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "progress/away.h"

enum { BYTES = 4096 };
static char *page;
static volatile int faults, found[4], code;

static void on_fault(int signal) {
    int answers[4], flag;
    MPI_Comm_rank(MPI_COMM_WORLD, answers);
    MPI_Comm_size(MPI_COMM_WORLD, answers + 1);
    MPI_Query_thread(answers + 2);
    MPI_Is_thread_main(answers + 3);
    for (int at = 0; at < 4; at++) found[at] = answers[at];
    code = MPI_Iprobe(0, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    mprotect(page, BYTES, PROT_READ | PROT_WRITE);
    faults += signal == SIGSEGV;
}

static void *receive(void *away) {
    MPI_Request request;
    int before = faults;
    mprotect(page, BYTES, PROT_NONE);
    MPI_Irecv(page, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    while (away && faults == before) usleep(500);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(faults, before + 1);
    CHECK(found[0] == 0 && found[1] == 2 && found[2] == MPI_THREAD_MULTIPLE && !(away && found[3]));
    CHECK_EQ(code, MPI_ERR_OTHER);
    CHECK_FILLED(page, BYTES, 1);
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    page = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, on_fault);
    for (int round = 0; round < 4; round++) {
        pthread_t thread;
        if (rank == 1) {
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(fill(page, BYTES, 1), BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        } else if (round == 2) {
            pthread_create(&thread, NULL, receive, NULL);
            pthread_join(thread, NULL);
        } else {
            receive(round == 1 ? page : NULL);
        }
    }
    return finish();
}
