// Ranks of different faces exchange derived types in messages, collectives and windows. mixed.sh builds it for each.
#include "check.h"

enum { COUNT = 30000 };

typedef struct {
    short small;
    double large;
} Pair;

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    for (int at = 0; at < *count; at++) ((Pair *)inout)[at].large += ((Pair *)in)[at].large;
}

int main(void) {
    start();
    int left = (rank + size - 1) % size, right = (rank + 1) % size, *memory;
    MPI_Datatype pair, strided;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE}, &pair);
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&pair), MPI_Type_commit(&strided);

    Pair *out = allocate(COUNT * sizeof *out), *in = allocate(COUNT * sizeof *in);
    MPI_Status status;
    MPI_Op op;
    for (int at = 0; at < COUNT; at++) out[at] = (Pair){(short)rank, at};
    MPI_Op_create(add, 1, &op);
    for (int count = 1; count <= COUNT; count *= COUNT) {
        MPI_Sendrecv(out, count, pair, right, 5, in, COUNT, pair, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 5 && count_of(&status, pair) == count);
        for (int at = 0; at < count; at++) CHECK(in[at].small == left && in[at].large == at);
        MPI_Allreduce(out, in, count, pair, op, MPI_COMM_WORLD);
        for (int at = 0; at < count; at++) CHECK(in[at].large == size * at);
    }
    struct { double value; int rank; } best = {-rank, rank};
    MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD);
    CHECK_EQ(best.rank, size - 1);

    // Constants that differ between the faces go into these.
    MPI_Comm comm;
    MPI_File file;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 1 ? MPI_UNDEFINED : 0, 0, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, rank == 1);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_SUCCESS);
    CHECK_EQ(MPI_File_write_ordered(file, out, 2, pair, &status), MPI_SUCCESS);
    CHECK_EQ(MPI_File_seek_shared(file, 0, MPI_SEEK_SET), MPI_SUCCESS);
    MPI_File_read_ordered(file, in, 2, pair, &status);
    CHECK(in[1].small == rank && in[1].large == 1);
    MPI_File_close(&file);

    for (int is_allocated = 0; is_allocated < 2; is_allocated++) {
        MPI_Win win;
        int *values = allocate(COUNT * sizeof(int));
        memory = allocate(2 * COUNT * sizeof(int));
        is_allocated ? MPI_Win_allocate(2 * COUNT * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win)
                     : MPI_Win_create(memory, 2 * COUNT * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        for (int at = 0; at < COUNT; at++) values[at] = rank + at;
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
        MPI_Put(values, COUNT, MPI_INT, right, 1, 1, strided, win);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
        MPI_Accumulate(values, COUNT, MPI_INT, right, 1, 1, strided, MPI_SUM, win);
        MPI_Win_unlock(right, win);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock(MPI_LOCK_SHARED, left, 0, win);
        MPI_Get(values, COUNT, MPI_INT, left, 1, 1, strided, win);
        MPI_Win_unlock(left, win);
        for (int at = 0; at < COUNT; at++) CHECK_EQ(values[at], 2 * ((left + size - 1) % size + at));
        MPI_Win_free(&win);
    }
    return finish();
}
