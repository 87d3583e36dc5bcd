// Calls that move nothing, through a count of zero or a type of no size, succeed and touch nothing.
// ranks: 3
#include "files.h"
#include "forms.h"

#define WORLD MPI_COMM_WORLD

static int out[] = {1, 1, 1}, in[] = {-1, -1, -1};
static MPI_Op op;

static void leave_alone(void *a, void *b, int *count, MPI_Datatype *type) { (void)a, (void)b, (void)count, (void)type; }

static void collectives(const void *from, void *to, int count, MPI_Datatype type) {
    const int counts[] = {count, count, count}, same[] = {count, count, count}, places[] = {0, 0, 0};
    IN_EACH_FORM {
        COLLECTIVE(MPI_Bcast, MPI_Ibcast, to, count, type, 1, WORLD);
        COLLECTIVE(MPI_Gather, MPI_Igather, from, count, type, to, count, type, 1, WORLD);
        COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, from, counts, places, type, to, count, type, 1, WORLD);
        COLLECTIVE(MPI_Allgather, MPI_Iallgather, from, count, type, to, count, type, WORLD);
        COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, from, count, type, to, count, type, WORLD);
        COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, from, counts, places, type, to, same, places, type, WORLD);
        COLLECTIVE(MPI_Reduce, MPI_Ireduce, from, to, count, type, op, 1, WORLD);
        COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, from, to, count, type, op, WORLD);
        COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, from, to, counts, type, op, WORLD);
        COLLECTIVE(MPI_Scan, MPI_Iscan, from, to, count, type, op, WORLD);
    }
}

static void others(const void *from, void *to, int count, MPI_Datatype type) {
    MPI_Status status;
    MPI_Sendrecv(from, count, type, right(), 1, to, count, type, left(), 1, WORLD, &status);
    CHECK_STATUS(status, left(), 1, 0);
    MPI_Reduce_local(from, to, count, type, op);

    char packed[1];
    int position = 0;
    MPI_Pack(from, count, type, packed, 0, &position, WORLD);
    MPI_Unpack(packed, 0, &position, to, count, type, WORLD);
    CHECK_EQ(position, 0);

    MPI_Win win;
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(from, count, type, right(), 0, count, type, win);
    MPI_Get(to, count, type, right(), 0, count, type, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);

    MPI_File file = open_file("empty", MPI_MODE_CREATE | MPI_MODE_RDWR);
    MPI_File_write_all(file, from, count, type, &status);
    MPI_File_read(file, to, count, type, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), 0);
    CHECK_EQ(position_of(file), 0);
    MPI_File_close(&file);
    CHECK_EQ(contents("empty", packed, 1), 0);
}

int main(void) {
    MPI_Datatype nothing;
    int sum;
    start();
    MPI_Op_create(leave_alone, 1, &op);
    MPI_Type_contiguous(0, MPI_INT, &nothing);
    MPI_Type_commit(&nothing);
    collectives(NULL, NULL, 0, MPI_INT);
    others(NULL, NULL, 0, MPI_INT);
    collectives(out, in, 2, nothing);
    others(out, in, 2, nothing);
    CHECK_ARRAY(in, -1, -1, -1);

    // They have left no stray message behind.
    MPI_Allreduce(out, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQ(sum, size);
    MPI_Type_free(&nothing);
    MPI_Op_free(&op);
    return finish();
}
