// A rank that is out of address space gets errors. No rank crashes, hangs, or is told of a success that is none.
// ours: other MPIs abort or hang.
// once: a network's queues may outgrow what is left.
// ranks: 4
// timeout: 120
#include <sys/resource.h>

#include "chapters/chapter.h"
#include "scale/usage.h"

enum { COUNT = 1 << 21, MOST = 1 << 20 };

static struct rlimit original;

// Leaves one rank so many KiB.
static void squeeze(int victim, long room) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == victim) CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){(kib("VmSize:") + room) << 10, original.rlim_max}));
}

static void relax(void) { CHECK(!setrlimit(RLIMIT_AS, &original)); }

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    for (int at = 0; at < *count; at++) ((int *)inout)[at] += ((int *)in)[at];
}

// Runs a collective, and checks its result unless it has failed. Returns how many ranks have got an error.
static int collective(int kind, int victim, MPI_Op op, int *in, int *out) {
    int code, expected = size, len = COUNT, failed;
    MPI_Request request;
    for (int at = 0; at < COUNT; at++) in[at] = 1, out[at] = kind == 1 && !rank ? size : kind == 6;
    squeeze(victim, 100);
    switch (kind) {
    case 0: code = MPI_Allreduce(in, out, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD); break;
    case 1: code = MPI_Bcast(out, COUNT, MPI_INT, 0, MPI_COMM_WORLD); break;
    case 2: code = MPI_Allgather(in, COUNT / size, MPI_INT, out, COUNT / size, MPI_INT, MPI_COMM_WORLD), expected = 1; break;
    case 3: code = MPI_Reduce_scatter_block(in, out, len /= size, MPI_INT, op, MPI_COMM_WORLD); break;
    case 4: code = MPI_Scan(in, out, COUNT, MPI_INT, op, MPI_COMM_WORLD), expected = rank + 1; break;
    case 5:
        code = MPI_Iallreduce(in, out, COUNT, MPI_INT, op, MPI_COMM_WORLD, &request);
        if (!code) code = MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    default: code = MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, out, COUNT / size, MPI_INT, MPI_COMM_WORLD), expected = 1;
    }
    relax();
    for (int at = 0; at < len && !code; at++) CHECK_EQ(out[at], expected);
    CHECK(class_of(code) != MPI_ERR_NO_MEM || rank == victim);
    CHECK(!MPI_Allreduce(&(int){code != 0}, &failed, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    return failed;
}

static void collectives(void) {
    int *in = allocate(COUNT * sizeof *in), *out = allocate(COUNT * sizeof *out), failures = 0;
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    for (int kind = 0; kind < 7; kind++) failures += collective(kind, 1, op, in, out);
    CHECK(failures > 0);
    for (int kind = 0; kind < 7; kind++) CHECK_EQ(collective(kind, -1, op, in, out), 0);
}

// All ranks fail at the same window, and can make one again afterwards.
static void windows(int flavor) {
    static MPI_Win made[MOST];
    static char memory[64];
    int count = 0, code = 0, most;
    void *base, **hoard = NULL;
    squeeze(flavor, 200);
    // The program itself has taken all that `malloc` had left.
    for (void **block; rank == flavor && (block = malloc(4000)); hoard = block) *block = hoard;
    while (!code) {
        MPI_Win *next = &made[count];
        if (flavor == 0) code = MPI_Win_allocate(100 << 10, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, next);
        if (flavor == 1) code = MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, next);
        if (flavor == 2) code = MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, next);
        CHECK((count += !code) < MOST);
    }
    CHECK_EQ(class_of(code), MPI_ERR_NO_MEM);
    CHECK(!MPI_Allreduce(&count, &most, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD) && most == count);
    while (count) CHECK(!MPI_Win_free(&made[--count]));
    for (void **next; hoard; hoard = next) next = *hoard, free(hoard);
    relax();
    CHECK(!MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, made) && !MPI_Win_free(made));
}

static void datatypes(void) {
    static MPI_Datatype made[MOST];
    int count = 0, code;
    squeeze(rank, 3000);
    while (!(code = MPI_Type_vector(3, 1, 2, MPI_INT, &made[count]))) CHECK(++count < MOST);
    CHECK(class_of(code) == MPI_ERR_NO_MEM && count > 0);
    while (count) CHECK(!MPI_Type_free(&made[--count]));
    CHECK(!MPI_Type_vector(3, 1, 2, MPI_INT, made));
    relax();
}

static void keys_and_lists(void) {
    int *ranks = allocate(8 * COUNT * sizeof *ranks), count = 0, code, found;
    char key[16];
    MPI_Group group;
    MPI_Info info;
    MPI_Comm_group(MPI_COMM_WORLD, &group);
    MPI_Info_create(&info);
    squeeze(rank, 1000);
    CHECK_ERROR(MPI_Group_translate_ranks(group, 4 * COUNT, ranks, group, ranks + 4 * COUNT), MPI_ERR_NO_MEM);
    do sprintf(key, "%d", count);
    while (!(code = MPI_Info_set(info, key, "value")) && ++count < MOST);
    CHECK_EQ(class_of(code), MPI_ERR_NO_MEM);
    CHECK(!MPI_Info_get_nkeys(info, &found) && found == count && !MPI_Info_free(&info));
    relax();
}

int main(void) {
    if (getenv("WRAP") && *getenv("WRAP")) skip("a tool needs address space of its own");
    start();
    return_errors();
    CHECK(!getrlimit(RLIMIT_AS, &original));
    collectives();
    for (int flavor = 0; flavor < 3; flavor++) windows(flavor);
    datatypes();
    keys_and_lists();
    return finish();
}
