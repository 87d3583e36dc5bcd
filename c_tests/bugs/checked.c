// A program with the mistakes that its argument names. checked.sh runs it with --check.
// flags: -O0
#include "cases.h"

#include <sys/mman.h>

#define WORLD MPI_COMM_WORLD

static int me, data[8], more[8];
static MPI_Request requests[2];

static void messages(void) {
    struct {
        double value;
        int index;
    } pairs[2] = {0};
    for (int round = 0; round < 3; round++) {
        if (me == 0) MPI_Send(data, 2, MPI_INT, 1, 0, WORLD);                      // send int
        if (me == 1) MPI_Recv(data, 2, MPI_FLOAT, 0, 0, WORLD, MPI_STATUS_IGNORE); // receive float
    }
    if (me == 0) MPI_Send(pairs, 2, MPI_DOUBLE_INT, 1, 0, WORLD); // send pairs
    if (me == 1) MPI_Recv(data, 3, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);

    MPI_Isend(data, 4, MPI_INT, 1 - me, 1, WORLD, &requests[0]); // changed
    data[3]++;
    MPI_Recv(more, 4, MPI_INT, 1 - me, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Irecv(more, 4, MPI_INT, 1 - me, 2, WORLD, &requests[0]); // touched
    more[0]++;
    MPI_Barrier(WORLD);
    MPI_Send(more + 3, 4, MPI_INT, 1 - me, 2, WORLD); // overlap
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static void overrun(void) {
    int small[4] = {0};
    char *pages = mmap(NULL, 2 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + (1 << 16), 1 << 16);
    MPI_Irecv(small, 100, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);                   // frame
    MPI_Irecv(pages + 65500, 100, MPI_BYTE, 0, 0, MPI_COMM_SELF, &requests[1]); // mapping
    MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void collectives(void) {
    int counts[2] = {1, 1 + me}, places[2] = {0, 2};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Bcast(data, 1, me ? MPI_FLOAT : MPI_INT, 0, WORLD);                           // bcast
    MPI_Gather(data, 1, MPI_INT, more, 2, MPI_INT, 0, WORLD);                         // gather
    MPI_Allreduce(me ? MPI_IN_PLACE : data, more, 1, MPI_INT, MPI_SUM, WORLD);        // in place
    MPI_Gatherv(data, 1, me ? MPI_FLOAT : MPI_INT, more, counts, places, MPI_INT, 0, WORLD); // gatherv
    MPI_Ireduce(data, more, 1, MPI_INT, MPI_SUM, 0, WORLD, &requests[0]);             // ireduce
    data[0]++;
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Allgatherv(data, 1 + me, MPI_INT, more, counts, places, MPI_INT, WORLD); // allgatherv
}

static void roots(void) {
    MPI_Bcast(data, 0, MPI_INT, me, WORLD); // roots
}

static void left(void) {
    static char attached[1000];
    MPI_Buffer_attach(attached, sizeof attached);
    if (me == 0) MPI_Bsend(data, 1, MPI_INT, 1, 7, WORLD);             // unreceived
    if (me == 1) MPI_Irecv(more, 1, MPI_INT, 0, 8, WORLD, &requests[0]); // uncompleted
    MPI_Barrier(WORLD);
}

static void warnings(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Comm_dup(WORLD, &comm);                                          // dup
    for (int i = 0; i < 3; i++) MPI_Type_contiguous(2, MPI_INT, &type); // type
    if (me > 0) MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);
    for (int i = 0; i < 2 && me == 0; i++) MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE); // wildcard
}

static void sends(void) {
    MPI_Send(data, 1, MPI_INT, 1 - me, 0, WORLD); // head to head
    MPI_Recv(more, 1, MPI_INT, 1 - me, 0, WORLD, MPI_STATUS_IGNORE);
}

static void early(void) {
    if (me == 1) MPI_Recv(more, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(data, 1, MPI_INT, 0, WORLD); // early
    if (me == 0) MPI_Send(data, 1, MPI_INT, 1, 0, WORLD);
}

static void expose_local(MPI_Win *win) {
    int local[8];
    MPI_Win_create(local, sizeof local, 1, MPI_INFO_NULL, WORLD, win);
}

static void windows(void) {
    MPI_Win win;
    MPI_Group all;
    int *own;
    MPI_Win_allocate(8 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &own, &win);
    MPI_Win_fence(0, win);
    if (me == 0) MPI_Put(data, 2, MPI_INT, 2, 0, 2, MPI_INT, win); // fenced put
    if (me == 1) MPI_Get(data, 1, MPI_INT, 2, 1, 1, MPI_INT, win); // fenced get
    MPI_Win_fence(0, win);
    MPI_Put(data, 1, MPI_FLOAT, 2, me, 1, MPI_INT, win); // typed put
    data[0]++;
    MPI_Get(more, 1, MPI_INT, 2, 3, 1, MPI_INT, win); // touched get
    more[0]++;
    if (me < 2) MPI_Accumulate(data + 1, 1, me ? MPI_INT : MPI_FLOAT, 0, 0, 1, me ? MPI_INT : MPI_FLOAT, MPI_SUM, win); // sums
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);

    MPI_Win_get_group(win, &all);
    MPI_Win_post(all, 0, win);
    MPI_Barrier(WORLD);
    MPI_Win_start(all, 0, win);
    MPI_Put(data, 1, MPI_INT, 2, 0, 1, MPI_INT, win); // started put
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    MPI_Group_free(&all);

    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    MPI_Put(data, 1, MPI_INT, me, 4, 1, MPI_INT, win); // own put
    MPI_Get(more, 1, MPI_INT, me, 4, 1, MPI_INT, win); // own get
    MPI_Put(data, 1, MPI_INT, 2, 5, 1, MPI_INT, win);  // locked put
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    MPI_Barrier(WORLD);
    MPI_Win_free(&win);
    expose_local(&win);
    MPI_Win_free(&win); // returned
}

// What is close to those mistakes, and right.
static void right(void) {
    MPI_Datatype column;
    MPI_Win win;
    int *own, next = (me + 1) % 3, last = (me + 2) % 3, is_done = 0;
    MPI_Type_vector(4, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Irecv(more, 1, column, last, 0, WORLD, &requests[0]);
    MPI_Irecv(more + 1, 1, column, last, 0, WORLD, &requests[1]);
    MPI_Type_free(&column);
    MPI_Send(data, 3, MPI_INT, next, 0, WORLD);
    MPI_Send(data, 16, MPI_BYTE, next, 0, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Sendrecv_replace(data, 8, MPI_INT, next, 0, last, 0, WORLD, MPI_STATUS_IGNORE);

    MPI_Isend(data, 1, MPI_INT, next, 0, WORLD, &requests[0]);
    MPI_Recv(more, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    while (!is_done) MPI_Request_get_status(requests[0], &is_done, MPI_STATUS_IGNORE);
    data[0]++;
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Win_allocate(8 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &own, &win);
    MPI_Win_fence(0, win);
    MPI_Accumulate(data, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Put(data, 1, MPI_INT, 0, 1 + me, 1, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Get(more, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    MPI_Win_flush_local(0, win);
    MPI_Put(more, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    MPI_Win_unlock(0, win);
    MPI_Barrier(WORLD);
    if (me > 0) MPI_Recv(NULL, 0, MPI_INT, last, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_lock_all(0, win);
    MPI_Put(data, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    MPI_Win_unlock_all(win);
    if (me < 2) MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
    MPI_Barrier(WORLD);
    MPI_Win_free(&win);
}

int main(int argc, char **argv) {
    const struct named_case all[] = {CASE(messages), CASE(overrun), CASE(collectives), CASE(roots), CASE(left),
                                     CASE(warnings), CASE(sends), CASE(early), CASE(windows), CASE(right), {0}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &me);
    find_case(all, argv[1])();
    return MPI_Finalize();
}
