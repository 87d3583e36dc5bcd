// Rank 0 finalizes early. Whatever the others do that needs it fails, and says why. What does not need it goes on.
// ours: other MPIs wait for ever.
// ranks: 3
#include "check.h"

static void fails(int code) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    if (!strstr(text, "called MPI_Finalize")) FAIL("the call gave: %s", text);
}

int main(void) {
    static int words[100000];
    MPI_Comm comm, copy;
    MPI_Request request, cancelled;
    start();
    return_errors();
    MPI_Comm_split(MPI_COMM_WORLD, rank == 1, 0, &comm);
    MPI_Win windows[2];
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &(void *){0}, windows);
    MPI_Win_create(words, 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, windows + 1);
    for (int at = 0; at < 2; at++) MPI_Win_set_errhandler(windows[at], MPI_ERRORS_RETURN);
    if (rank == 0) MPI_Send(&size, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) {
        MPI_Irecv(words, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, &cancelled);
        fails(MPI_Probe(0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK(!MPI_Recv(words, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) && words[0] == size);
        MPI_Isend(words, LENGTH(words), MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        fails(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_EQ(MPI_Recv(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
        MPI_Cancel(&cancelled);
        CHECK_EQ(MPI_Wait(&cancelled, MPI_STATUS_IGNORE), MPI_SUCCESS);
        fails(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
        for (int at = 0; at < 2; at++) fails(MPI_Win_fence(0, windows[at]));
    }
    if (rank == 2) {
        fails(MPI_Recv(words, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE));
        fails(MPI_Allreduce(MPI_IN_PLACE, words, 1, MPI_INT, MPI_SUM, comm));
        usleep(700000);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    }
    return finish();
}
