// A parent's operations on a spawned child that is killed end with an error, in every way of waiting, and it lives on.
// A child that ends in good order fails nothing that the parent can still cancel.
#include <signal.h>

#include "check.h"

enum { BYTES = 200000 };
static char data[BYTES];

static void fails(int code) { CHECK_ERROR(code, MPIX_ERR_PROC_FAILED); }

static MPI_Comm spawn(char *program, char *end) {
    MPI_Comm child;
    MPI_Comm_spawn(program, (char *[]){end, NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
    MPI_Barrier(child);
    return child;
}

int main(int count, char **words) {
    MPI_Comm parent, child;
    MPI_Request requests[2];
    int index, flag = 0, code;
    start_with(MPI_THREAD_MULTIPLE);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        CHECK_EQ(count, 2);
        MPI_Barrier(parent);
        if (!strcmp(words[1], "late")) usleep(1200000), MPI_Send(data, BYTES, MPI_BYTE, 0, 0, parent);
        if (!strcmp(words[1], "killed")) usleep(50000), raise(SIGKILL);
        return finish();
    }
    return_errors();
    child = spawn(words[0], "killed");
    MPI_Isend(data, BYTES, MPI_BYTE, 0, 0, child, requests);
    fails(MPI_Recv(data, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, child, MPI_STATUS_IGNORE));
    fails(MPI_Wait(requests, MPI_STATUS_IGNORE));
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, requests);
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, child, requests + 1);
    fails(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE));
    CHECK_EQ(index, 1);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF);
    CHECK_EQ(MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_SUCCESS);
    while (!(code = MPI_Iprobe(0, 0, child, &flag, MPI_STATUS_IGNORE))) usleep(1000);
    fails(code);
    fails(MPI_Barrier(child));
    MPI_Comm_free(&child);

    MPI_Comm children[] = {spawn(words[0], "early"), spawn(words[0], "late")};
    for (int at = 0; at < 2; at++) MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, children[at], requests + at);
    CHECK_EQ(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQ(index, 1);
    MPI_Cancel(requests);
    CHECK_EQ(MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_SUCCESS);
    finish();
    puts("the parent has finalized");
    return 0;
}
