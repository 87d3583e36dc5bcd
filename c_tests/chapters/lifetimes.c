// An object that is freed while an operation or another object uses it keeps working until that one is done.
// ranks: 3
#include "files.h"

enum { INTS = 40000 };
static int out[2 * INTS], in[2 * INTS];

static void prepare(void) {
    for (int i = 0; i < 2 * INTS; i++) out[i] = i + rank;
    ERASE(in);
}

// Makes objects that would take over the places of the freed ones.
static void reuse_handles(void) {
    MPI_Datatype type;
    MPI_Comm comm;
    MPI_Type_contiguous(7, MPI_CHAR, &type);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
}

static void matched_messages(void) {
    MPI_Comm comm = reversed_world();
    MPI_Message message;
    MPI_Request send;
    MPI_Status status;
    prepare();
    MPI_Isend(out, INTS, MPI_INT, size - 1 - right(), 3, comm, &send);
    MPI_Mprobe(MPI_ANY_SOURCE, 3, comm, &message, &status);
    MPI_Comm_free(&comm);
    reuse_handles();
    MPI_Mrecv(in, INTS, MPI_INT, &message, &status);
    CHECK_STATUS(status, size - 1 - left(), 3, INTS);
    for (int i = 0; i < INTS; i++) CHECK_EQ(in[i], i + left());
    MPI_Wait(&send, MPI_STATUS_IGNORE);
}

// A freed receive still takes its message, so the next receive gets the one after.
static void freed_receives(void) {
    MPI_Request receive;
    prepare();
    MPI_Irecv(in, 1, MPI_INT, left(), 4, MPI_COMM_WORLD, &receive);
    MPI_Request_free(&receive);
    MPI_Ssend(&rank, 1, MPI_INT, right(), 4, MPI_COMM_WORLD);
    MPI_Sendrecv(out + 1, 1, MPI_INT, right(), 4, in + 1, 1, MPI_INT, left(), 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_ARRAY(in, left(), left() + 1);
}

static void collectives(void) {
    MPI_Comm comm = reversed_world(), copy;
    MPI_Datatype spaced = spaced_int();
    MPI_Request requests[2];
    prepare();
    // The root joins after the others have freed everything.
    if (rank == 0) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Ibcast(rank ? in : out, INTS, spaced, size - 1, comm, &requests[0]);
    MPI_Comm_idup(comm, &copy, &requests[1]);
    MPI_Type_free(&spaced);
    MPI_Comm_free(&comm);
    if (rank != 0) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; rank && i < 2 * INTS; i += 2) CHECK_ARRAY(in + i, i, -1);
    CHECK_EQ(rank_in(copy), size - 1 - rank);
    MPI_Barrier(copy);
    MPI_Comm_free(&copy);
}

static void windows(void) {
    MPI_Comm comm = reversed_world();
    MPI_Datatype spaced = spaced_int();
    MPI_Group group;
    MPI_Win win;
    prepare();
    MPI_Win_create(in, sizeof in, sizeof(int), MPI_INFO_NULL, comm, &win);
    MPI_Comm_group(comm, &group);
    MPI_Comm_free(&comm);
    MPI_Win_post(group, 0, win);
    MPI_Win_start(group, 0, win);
    MPI_Group_free(&group);
    MPI_Accumulate(out, INTS, spaced, size - 1 - right(), 1, INTS, spaced, MPI_SUM, win);
    MPI_Type_free(&spaced);
    reuse_handles();
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    for (int i = 0; i < 2 * INTS; i += 2) CHECK_ARRAY(in + i, -1, i + left() - 1);
    MPI_Win_free(&win);
}

static void files(void) {
    MPI_Comm comm = reversed_world();
    MPI_Datatype spaced = spaced_int();
    MPI_Request request;
    MPI_File file;
    prepare();
    MPI_File_open(comm, "file", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_Comm_free(&comm);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at(file, (size + 2 * rank) * sizeof(int), out, 2, spaced, &request);
    MPI_Type_free(&spaced);
    reuse_handles();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(contents("file", in, sizeof in), 9 * sizeof(int));
    CHECK_ARRAY(in, 2, 1, 0, 0, 2, 1, 3, 2, 4);
}

int main(void) {
    start();
    matched_messages();
    freed_receives();
    collectives();
    windows();
    files();
    return finish();
}
