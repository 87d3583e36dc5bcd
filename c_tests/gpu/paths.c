// Each kind of message takes the copies that it should, and no call blocks for one.
// ours: the paths are ours.
// variant: STAND_IN_NO_IPC=1
// flags: -ldl
#include "gpu.h"

enum { PIECE = 512 << 10, LONG = 4 << 20, ROOM = 32 << 20, HUGE = 2 * ROOM + 1, MANY = 40 };
static int is_near, is_shared;

static void pass(void *memory, int count, MPI_Datatype type) {
    MPI_Barrier(WORLD);
    start_counting();
    if (rank == 0) MPI_Send(memory, count, type, 1, 0, WORLD);
    else MPI_Recv(memory, count, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_COUNT(waits, 0, 0);
}

// Within a node a long message goes from GPU to GPU, unless its other end is the CPU's.
static void pass_bytes(void *memory, int len, int is_between_gpus) {
    static int seed;
    int direct = is_between_gpus && is_shared && len > PIECE ? (len + ROOM - 1) / ROOM : 0;
    int copies = direct ?: is_between_gpus || rank == 0 ? (len + PIECE - 1) / PIECE : 0;
    pass(upload(memory, len, rank ? 0 : seed + 1), len, MPI_CHAR);
    CHECK_COUNT(copies, copies, copies);
    CHECK_COUNT(device_copies, direct, direct);
    seed++;
    CHECK_FILLED(download(memory, len), len, seed);
}

// More than the rooms and the pinned memory hold.
static void flood(char *memory, int len) {
    MPI_Request requests[MANY];
    upload(memory, MANY * len, rank ? 0 : len);
    EACH(at, MANY) {
        if (rank == 0) MPI_Isend(memory + at * len, len, MPI_CHAR, 1, 0, WORLD, requests + at);
        else MPI_Irecv(memory + at * len, len, MPI_CHAR, 0, 0, WORLD, requests + at);
    }
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    CHECK_FILLED(download(memory, MANY * len), MANY * len, len);
}

// Short sends that run out of credit end before their receives are posted, and the buffer may then change.
static void starve(char *memory) {
    enum { SENDS = 1500, LEN = 8000 };
    static char host[LEN];
    MPI_Barrier(WORLD);
    start_counting();
    EACH(at, rank == 0 ? SENDS : 0) MPI_Send(upload(memory, LEN, at), LEN, MPI_CHAR, 1, 0, WORLD);
    CHECK_COUNT(waits, 0, 0);
    MPI_Barrier(WORLD);
    EACH(at, rank == 1 ? SENDS : 0) {
        MPI_Recv(host, LEN, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(host, LEN, at);
    }
}

int main(void) {
    MPI_Datatype columns;
    start_gpu(MPI_THREAD_SINGLE);
    is_near = !getenv("MPIR_CVAR_NOLOCAL") && !getenv("MPIR_CVAR_NUM_CLIQUES"), is_shared = is_near && !getenv("STAND_IN_NO_IPC");
    char *memory = allocate_as(DEVICE, 2 * HUGE), *other = rank ? allocate_as(HOST, LONG) : memory;
    EACH(at, 7) {
        int len = (int[]){1, 4000, 16385, 65536, 65537, PIECE, PIECE + 1}[at];
        pass_bytes(memory, len, 1), pass_bytes(other, len, 0);
        CHECK_COUNT(pageable_copies, 0, 0);
    }
    MPI_Type_vector(1000, 4, 4096, MPI_CHAR, &columns), MPI_Type_commit(&columns);
    pass(memory, 1, columns);
    CHECK_COUNT(copies, 1, 1);
    MPI_Type_free(&columns);
    for (enum kind kind = DEVICE; kind <= VIRTUAL; kind++) pass_bytes(allocate_as(kind, LONG), LONG, 1);
    pass_bytes(memory, HUGE, 1);
    flood(memory, 400000), flood(memory, 3000000), starve(memory);
    // A peer's memory is asked for once, also if that is refused.
    CHECK_COUNT(opens, is_near && rank == 0, is_near && rank == 0);

    // A reset takes our streams and memory with it. The sender closes the old mapping.
    MPI_Barrier(WORLD);
    if (rank == 1) CU(cuDevicePrimaryCtxReset_v2, 0);
    if (rank == 1) use_device(0);
    pass_bytes(allocate_as(DEVICE, LONG), LONG, 1);
    CHECK_COUNT(closes, is_shared && rank == 0, is_shared && rank == 0);
    return finish();
}
