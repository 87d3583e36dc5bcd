// A call that is refused at the limit of requests has no effect, and works once there is a handle again.
// ours: the limit is ours.
// ranks: 1
// once: it makes four million requests.
#include "check.h"

enum { LIMIT = 1 << 22 };
#define REFUSED(call) CHECK_ERROR(call, MPI_ERR_NO_MEM)

static int is_there(int tag) {
    int flag;
    MPI_Iprobe(0, tag, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    if (!flag) MPI_Iprobe(0, tag, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    return flag;
}

int main(void) {
    MPI_Request *all = allocate(LIMIT * sizeof *all), request, persistent;
    MPI_Message message;
    MPI_Comm copy;
    MPI_Win window;
    int made = 0, sent = 5, got = 0, *cell;
    start();
    return_errors();
    MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, window);
    *cell = 0;
    MPI_Recv_init(&got, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &persistent);
    for (int tag = 1; tag <= 2; tag++) MPI_Send(&sent, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
    MPI_Mprobe(0, 2, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    while (made < LIMIT && !MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, all + made)) made++;
    CHECK_EQ(made, LIMIT);

    REFUSED(MPI_Irecv(&got, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request));
    REFUSED(MPI_Start(&persistent));
    REFUSED(MPI_Imrecv(&got, 1, MPI_INT, &message, &request));
    REFUSED(MPI_Issend(&sent, 1, MPI_INT, 0, 3, MPI_COMM_WORLD, &request));
#if MPI_VERSION >= 4
    REFUSED(MPI_Isendrecv(&sent, 1, MPI_INT, 0, 3, &got, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request));
    REFUSED(MPI_Isendrecv_replace(&got, 1, MPI_INT, 0, 3, 0, 1, MPI_COMM_WORLD, &request));
#endif
    REFUSED(MPI_Iallreduce(&sent, &got, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
    REFUSED(MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request));
    REFUSED(MPI_Rput(&sent, 1, MPI_INT, 0, 0, 1, MPI_INT, window, &request));
    MPI_Win_unlock_all(window);
    CHECK(got == 0 && *cell == 0 && is_there(1) && !is_there(3));

    // A blocking call needs no handle, and its request does not stand in the way of the next that does.
    MPI_Wait(all, MPI_STATUS_IGNORE);
    MPI_Start(&persistent);
    MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&persistent, MPI_STATUS_IGNORE);
    MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, all);
    MPI_Sendrecv(&sent, 1, MPI_INT, 0, 3, &got, 1, MPI_INT, 0, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(all, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&sent, 1, MPI_INT, 0, 3, &got, 1, MPI_INT, 0, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, all), MPI_SUCCESS);
    CHECK_EQ(got, sent);
    MPI_Waitall(LIMIT, all, MPI_STATUSES_IGNORE);
    MPI_Request_free(&persistent);
    MPI_Win_free(&window);
    return finish();
}
