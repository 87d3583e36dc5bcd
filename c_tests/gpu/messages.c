// Messages go between all kinds of memory, with and without gaps, in every mode.
// ours: it needs a CUDA-aware MPI.
// ranks: 1 2
// variant: DRIVER_FIRST=1 STAND_IN_NO_IPC=1
// variant: UCX_RNDV_THRESH=0
// flags: -ldl
#include "gpu.h"

enum { MOST = (1 << 20) + 70001, MANY = 12 };
static char *out[KINDS], *in[KINDS];
static int next, previous;

static void plain(enum kind from, enum kind to) {
    EACH(at, 5) {
        int len = (int[]){1, 200, 16385, 512 << 10, MOST - 4}[at];
        upload(out[from] + 3, len, rank + len), upload(in[to] + len + 1, 1, 7);
        MPI_Sendrecv(out[from] + 3, len, MPI_CHAR, next, 0, in[to] + 1, MOST - 1, MPI_CHAR, previous, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(download(in[to] + 1, len), len, previous + len);
        CHECK_FILLED(download(in[to] + 1 + len, 1), 1, 7);
    }
}

// The result is what the same two types give in the CPU's memory.
static void typed(MPI_Datatype send, MPI_Datatype receive, enum kind from, enum kind to) {
    EACH(side, 2) {
        char *source = upload(out[side ? from : HOST], MOST, rank), *target = upload(in[side ? to : PINNED], MOST, 9);
        MPI_Sendrecv(source, 1, send, next, 0, target, 1, receive, previous, 0, WORLD, MPI_STATUS_IGNORE);
    }
    CHECK(memcmp(download(in[to], MOST), in[PINNED], MOST) == 0);
}

static void types(int rows) {
    MPI_Datatype all[4];
    int *places = allocate(rows * sizeof *places);
    EACH(at, rows) places[at] = (rows - 1 - at) * 31 + at % 3;
    MPI_Type_contiguous(rows * 27, MPI_CHAR, all);
    MPI_Type_vector(rows, 27, 32, MPI_CHAR, all + 1);
    MPI_Type_create_indexed_block(rows, 27, places, MPI_CHAR, all + 2);
    MPI_Type_create_subarray(3, (int[]){rows / 10, 11, 29}, (int[]){rows / 10, 10, 27}, (int[]){0, 1, 1}, MPI_ORDER_C, MPI_CHAR, all + 3);
    EACH(at, 4) MPI_Type_commit(all + at);
    EACH(at, 4) typed(all[at], all[(at + 1) % 4], at == 2 ? MANAGED : DEVICE, DEVICE);
    typed(all[1], all[1], HOST, DEVICE), typed(all[1], all[3], DEVICE, HOST);
    EACH(at, 4) MPI_Type_free(all + at);
    free(places);
}

static void modes(void) {
    enum { LEN = 80000 };
    static char attached[LEN + 1000];
    MPI_Request requests[2 * MANY];
    MPI_Message message;
    char *from = upload(out[POOLED], MANY * LEN, rank), *to = in[DEVICE];
    EACH(at, MANY) MPI_Issend(from + at * LEN, LEN, MPI_CHAR, next, at, WORLD, requests + at);
    EACH(at, MANY) MPI_Irecv(to + at * LEN, LEN, MPI_CHAR, previous, at, WORLD, requests + MANY + at);
    MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
    CHECK_FILLED(download(to, MANY * LEN), MANY * LEN, previous);

    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Bsend(upload(from, LEN, 20 + rank), LEN, MPI_CHAR, next, 0, WORLD);
    MPI_Mprobe(previous, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(to, LEN, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(to, LEN, MPI_CHAR, previous, 0, next, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_FILLED(download(to, LEN), LEN, 20 + rank);
    MPI_Buffer_detach(&(void *){0}, &(int){0});

    MPI_Send_init(from, 8, MPI_CHAR, next, 0, WORLD, requests);
    MPI_Recv_init(to, 8, MPI_CHAR, previous, 0, WORLD, requests + 1);
    MPI_Psend_init(from + 8, 4, LEN, MPI_CHAR, next, 1, WORLD, MPI_INFO_NULL, requests + 2);
    MPI_Precv_init(to + 8, 2, 2 * LEN, MPI_CHAR, previous, 1, WORLD, MPI_INFO_NULL, requests + 3);
    EACH(round, 2) {
        upload(from, 8 + 4 * LEN, round + rank);
        MPI_Startall(4, requests);
        EACH(at, 4) MPI_Pready(3 - at, requests[2]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        CHECK_FILLED(download(to, 8 + 4 * LEN), 8 + 4 * LEN, round + previous);
    }
    EACH(at, 4) MPI_Request_free(requests + at);
}

// Blocks of one length in two allocations look like the rows of one copy.
static void two_allocations(void) {
    enum { LEN = 1000 };
    MPI_Datatype both[2];
    char *blocks[4];
    EACH(at, 4) blocks[at] = upload(allocate_as(DEVICE, LEN), LEN, at + rank);
    EACH(at, 2) {
        MPI_Type_create_hindexed_block(2, LEN, (MPI_Aint[]){(MPI_Aint)blocks[2 * at], (MPI_Aint)blocks[2 * at + 1]}, MPI_CHAR, both + at);
        MPI_Type_commit(both + at);
    }
    MPI_Sendrecv(MPI_BOTTOM, 1, both[0], next, 0, MPI_BOTTOM, 1, both[1], previous, 0, WORLD, MPI_STATUS_IGNORE);
    EACH(at, 2) {
        CHECK_FILLED(download(blocks[2 + at], LEN), LEN, at + previous);
        MPI_Type_free(both + at);
    }
}

static void errors(void) {
    MPI_Request request;
    MPI_Datatype mixed;
    MPI_Aint places[] = {(MPI_Aint)out[HOST], (MPI_Aint)out[DEVICE], (MPI_Aint)out[HOST] + 8};
    return_errors();
    MPI_Type_create_hindexed_block(3, 4, places, MPI_CHAR, &mixed), MPI_Type_commit(&mixed);
    CHECK_ERROR(MPI_Send(MPI_BOTTOM, 1, mixed, next, 0, WORLD), MPI_ERR_BUFFER);
    MPI_Type_free(&mixed);
    MPI_Aint relative[] = {0, places[1] - places[0], 8};
    MPI_Type_create_hindexed_block(3, 4, relative, MPI_CHAR, &mixed), MPI_Type_commit(&mixed);
    CHECK_ERROR(MPI_Send(out[HOST], 1, mixed, next, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Send(out[DEVICE], 1 << 30, MPI_DOUBLE, next, 0, WORLD), MPI_ERR_BUFFER);
    MPI_Isend(upload(out[DEVICE], MOST, rank), MOST, MPI_CHAR, next, 0, WORLD, &request);
    upload(in[DEVICE] + 100000, 8, 5);
    CHECK_ERROR(MPI_Recv(in[DEVICE], 100000, MPI_CHAR, previous, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK_FILLED(download(in[DEVICE] + 100000, 8), 8, 5);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&mixed);
}

int main(void) {
    start_gpu(MPI_THREAD_SINGLE);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    EACH(kind, KINDS) out[kind] = allocate_as(kind, MOST), in[kind] = allocate_as(kind, MOST);
    EACH(from, KINDS) EACH(to, KINDS) plain(from, to);
    types(20), types(30000), modes(), two_allocations(), errors();
    return finish();
}
