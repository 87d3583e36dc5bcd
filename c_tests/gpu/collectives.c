// Collectives, packing and files give in GPU memory what they give in the CPU's.
// ours: it needs a CUDA-aware MPI.
// ranks: 1 3
// flags: -ldl
#include "gpu.h"

enum { MOST = 100000, BYTES = 2 * 3 * MOST * sizeof(int), CALLS = 17 };
static MPI_Op own;
static MPI_File file;

static void add(void *left, void *right, int *count, MPI_Datatype *type) {
    int gap = *type == MPI_INT ? 1 : 2;
    EACH(at, *count) ((unsigned *)right)[at * gap] += ((unsigned *)left)[at * gap];
}

static void run(int call, void *out, void *in, int n, MPI_Datatype type) {
    MPI_Op op = type == MPI_INT ? MPI_MAX : own;
    MPI_Request request = MPI_REQUEST_NULL;
    int counts[] = {n, n, n}, places[] = {2 * n, 0, n}, position = 0;
    MPI_Aint far = 0;
    MPI_Offset offset = (MPI_Offset)rank * BYTES;
    switch (call) {
    case 0: MPI_Bcast(rank ? in : out, n, type, 0, WORLD); break;
    case 1: MPI_Gather(out, n, type, in, n, type, size - 1, WORLD); break;
    case 2: MPI_Scatterv(out, counts, places, type, in, n, type, 0, WORLD); break;
    case 3: MPI_Allgather(out, n, type, in, n, type, WORLD); break;
    case 4: MPI_Alltoallv(out, counts, places, type, in, counts, places, type, WORLD); break;
    case 5: MPI_Ialltoall(MPI_IN_PLACE, n, type, in, n, type, WORLD, &request); break;
    case 6: MPI_Allreduce(out, in, n, type, op, WORLD); break;
    case 7: MPI_Iallreduce(MPI_IN_PLACE, in, n, type, own, WORLD, &request); break;
    case 8: MPI_Reduce(out, in, n, type, op, 0, WORLD); break;
    case 9: MPI_Reduce_scatter_block(out, in, n, type, op, WORLD); break;
    case 10: MPI_Scan(out, in, n, type, op, WORLD); break;
    case 11: MPI_Exscan(out, in, n, type, op, WORLD); break;
    case 12: MPI_Reduce_local(out, in, n, type, op); break;
    case 13:
        MPI_Pack(out, n, type, (char *)in + BYTES / 2, BYTES / 2, &position, WORLD);
        MPI_Unpack((char *)in + BYTES / 2, BYTES / 2, &(int){0}, in, n, type, WORLD);
        break;
    case 14:
        MPI_Pack_external("external32", out, n, type, (char *)in + BYTES / 2, BYTES / 2, &far);
        MPI_Unpack_external("external32", (char *)in + BYTES / 2, BYTES / 2, &(MPI_Aint){0}, in, n, type);
        break;
    case 15:
        MPI_File_write_at_all(file, offset, out, n, type, MPI_STATUS_IGNORE);
        MPI_File_iread_at(file, offset, in, n, type, &request);
        break;
    default:
        MPI_File_write_at(file, offset, (int *)out + 2, n, type, MPI_STATUS_IGNORE);
        MPI_File_read_at_all(file, offset, in, n, type, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void) {
    MPI_Datatype spaced;
    start_gpu(MPI_THREAD_SINGLE);
    char *out = fill(allocate(BYTES), BYTES, rank), *in = allocate(BYTES), *blank = fill(allocate(BYTES), BYTES, 9 + rank);
    char *far_out = upload(allocate_as(rank == 1 ? MANAGED : DEVICE, BYTES), BYTES, rank), *far_in = allocate_as(rank == 2 ? HOST : DEVICE, BYTES);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced), MPI_Type_commit(&spaced);
    MPI_Op_create(add, 1, &own);
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    EACH(shape, 4) EACH(call, CALLS) {
        memcpy(in, blank, BYTES), copy(far_in, blank, BYTES);
        start_counting();
        run(call, far_out, far_in, shape / 2 ? MOST : 3, shape % 2 ? spaced : MPI_INT);
        // No collective blocks for a copy, and a short reduction copies each operand once.
        if (call <= 11) CHECK_COUNT(waits, 0, 0);
        if (call >= 6 && call <= 11 && shape == 0) CHECK_COUNT(copies, 0, 3);
        run(call, out, in, shape / 2 ? MOST : 3, shape % 2 ? spaced : MPI_INT);
        if (memcmp(download(far_in, BYTES), in, BYTES)) FAIL("call %d differs in shape %d", call, shape);
    }
    MPI_File_close(&file), MPI_Op_free(&own), MPI_Type_free(&spaced);
    return finish();
}
