// Each one-sided operation, on each kind of window that has a fixed size.
// ranks: 1 3
#include "chapter.h"

enum { INTS = 8 };

static MPI_Win win;
static MPI_Datatype spaced;
static int *memory, target, in[4];

// Every rank works on its right neighbour, inside one epoch of MPI_Win_lock_all.
static void settle(void) {
    MPI_Win_flush_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(win);
}

static void reset(void) {
    for (int i = 0; i < INTS; i++) memory[i] = 10 * i;
    ERASE(in);
    MPI_Win_sync(win);
    MPI_Barrier(MPI_COMM_WORLD);
}

// Calls the plain form, or the one with a request, and returns when the local buffers are free.
#define OPERATE(plain, requesting, ...) \
    do { \
        MPI_Request request; \
        if (with_request) { \
            C(requesting)(__VA_ARGS__, win, &request); \
            MPI_Wait(&request, MPI_STATUS_IGNORE); \
            CHECK_EQ(request, MPI_REQUEST_NULL); \
        } else { \
            C(plain)(__VA_ARGS__, win); \
            MPI_Win_flush_local(target, win); \
        } \
    } while (0)

static void transfers(int with_request) {
    int out[] = {rank, 1, 2};
    reset();
    OPERATE(MPI_Put, MPI_Rput, out, 2, MPI_INT, target, 1, 2, spaced);
    out[0] = 3;
    OPERATE(MPI_Get, MPI_Rget, in, 2, MPI_INT, target, 6, 2, MPI_INT);
    CHECK_ARRAY(in, 60, 70, -1);
#ifdef UNDERWAY // MPICH 4.0 ends a get of a derived type too early.
    OPERATE(MPI_Get, MPI_Rget, in + 1, 2, spaced, target, 5, 2, spaced);
    CHECK_ARRAY(in, 60, 50, -1, 70);
#endif
    OPERATE(MPI_Accumulate, MPI_Raccumulate, out, 2, spaced, target, 4, 2, MPI_INT, MPI_SUM);
    settle();
    CHECK_ARRAY(memory, 0, left(), 20, 1, 43, 52, 60, 70);

    // Accumulates from one rank to one place keep their order, with no flush between.
    reset();
    C(MPI_Accumulate)(out, 1, MPI_INT, target, 2, 1, MPI_INT, MPI_REPLACE, win);
    OPERATE(MPI_Get_accumulate, MPI_Rget_accumulate, out + 1, 2, MPI_INT, in, 2, MPI_INT, target, 2, 2, spaced,
            MPI_SUM);
    OPERATE(MPI_Get_accumulate, MPI_Rget_accumulate, NULL, 0, MPI_DATATYPE_NULL, in + 2, 2, MPI_INT, target, 2, 2,
            spaced, MPI_NO_OP);
    CHECK_ARRAY(in, 3, 40, 4, 42);
    settle();
    CHECK_ARRAY(memory, 0, 10, 4, 30, 42, 50);
}

static void single_elements(void) {
    const int seven = 7, thirty = 30;
    reset();
    MPI_Fetch_and_op(&seven, &in[0], MPI_INT, target, 1, MPI_PROD, win);
    MPI_Compare_and_swap(&seven, &thirty, &in[1], MPI_INT, target, 2, win);
    MPI_Compare_and_swap(&seven, &thirty, &in[2], MPI_INT, target, 3, win);
    MPI_Fetch_and_op(NULL, &in[3], MPI_INT, target, 4, MPI_NO_OP, win);
    MPI_Win_flush_local_all(win);
    CHECK_ARRAY(in, 10, 20, 30, 40);
    settle();
    CHECK_ARRAY(memory, 0, 70, 20, 7, 40);
}

static void the_null_process(void) {
    MPI_Request request;
    ERASE(in);
    C(MPI_Put)(in, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win);
    MPI_Fetch_and_op(&rank, in, MPI_INT, MPI_PROC_NULL, 0, MPI_SUM, win);
    C(MPI_Rget)(in, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(in[0], -1);
}

static void bad_arguments(void) {
    MPI_Request request;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(C(MPI_Put)(in, 1, MPI_INT, size, 0, 1, MPI_INT, win), MPI_ERR_RANK);
    CHECK_ERROR(C(MPI_Get)(in, 1, MPI_INT, 0, -1, 1, MPI_INT, win), MPI_ERR_DISP);
    CHECK_ERROR(C(MPI_Accumulate)(in, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_OP_NULL, win), MPI_ERR_OP);
    CHECK_ERROR(C(MPI_Get_accumulate)(in, -1, MPI_INT, in + 1, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win),
                MPI_ERR_COUNT);
    CHECK_ERROR(C(MPI_Rput)(in, 1, MPI_DATATYPE_NULL, 0, 0, 1, MPI_INT, win, &request), MPI_ERR_TYPE);
    CHECK_ERROR(C(MPI_Rget)(in, -1, MPI_INT, 0, 0, 1, MPI_INT, win, &request), MPI_ERR_COUNT);
    CHECK_ERROR(C(MPI_Raccumulate)(in, 1, MPI_INT, size, 0, 1, MPI_INT, MPI_SUM, win, &request), MPI_ERR_RANK);
    CHECK_ERROR(C(MPI_Rget_accumulate)(in, 1, MPI_INT, in + 1, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_OP_NULL, win,
                                       &request), MPI_ERR_OP);
    CHECK_ERROR(MPI_Fetch_and_op(in, in + 1, MPI_INT, size, 0, MPI_SUM, win), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Compare_and_swap(in, in + 1, in + 2, MPI_DATATYPE_NULL, 0, 0, win), MPI_ERR_TYPE);
#ifdef UNDERWAY // MPICH does not check it.
    CHECK_ERROR(C(MPI_Put)(in, 2, MPI_INT, 0, INTS - 1, 2, MPI_INT, win), MPI_ERR_RMA_RANGE);
#endif
}

static void *attribute(int key) {
    void *value;
    int found;
    MPI_Win_get_attr(win, key, &value, &found);
    CHECK(found);
    return value;
}

static void test_window(int flavor) {
    CHECK(attribute(MPI_WIN_BASE) == memory);
    CHECK_EQ(*(MPI_Aint *)attribute(MPI_WIN_SIZE), INTS * sizeof(int));
    CHECK_EQ(*(int *)attribute(MPI_WIN_DISP_UNIT), sizeof(int));
    CHECK_EQ(*(int *)attribute(MPI_WIN_CREATE_FLAVOR), flavor);
    CHECK_EQ(*(int *)attribute(MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    MPI_Win_lock_all(0, win);
    transfers(0);
    transfers(1);
    single_elements();
    the_null_process();
    bad_arguments();
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    CHECK_EQ(win, MPI_WIN_NULL);
}

// Rank r of a node has r ints, which follow those of the rank before.
static void shared_memory(void) {
    MPI_Comm node;
    MPI_Aint bytes;
    Displacement unit;
    int *theirs, *first;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    int me = rank_in(node), ranks = size_of(node);
    C(MPI_Win_allocate_shared)(me * sizeof(int), sizeof(int), MPI_INFO_NULL, node, &memory, &win);
    MPI_Comm_free(&node);
    CHECK_EQ(*(int *)attribute(MPI_WIN_CREATE_FLAVOR), MPI_WIN_FLAVOR_SHARED);
    for (int i = 0; i < me; i++) memory[i] = 10 * me + i;
    MPI_Win_fence(0, win);
    C(MPI_Win_shared_query)(win, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK_EQ(bytes, ranks > 1 ? sizeof(int) : 0);
    for (int r = 1; r < ranks; r++) {
        C(MPI_Win_shared_query)(win, r, &bytes, &unit, &theirs);
        CHECK(theirs == first + r * (r - 1) / 2 && unit == sizeof(int));
        CHECK_EQ(bytes, r * sizeof(int));
        CHECK_EQ(theirs[r - 1], 11 * r - 1);
    }
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(C(MPI_Win_shared_query)(win, ranks, &bytes, &unit, &theirs), MPI_ERR_RANK);
    MPI_Win_free(&win);
}

int main(void) {
    start();
    MPI_Comm comm = reversed_world();
    spaced = spaced_int(), target = size - 1 - right();

    MPI_Alloc_mem(INTS * sizeof(int), MPI_INFO_NULL, &memory);
    C(MPI_Win_create)(memory, INTS * sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &win);
    test_window(MPI_WIN_FLAVOR_CREATE);
    MPI_Free_mem(memory);

    C(MPI_Win_allocate)(INTS * sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &memory, &win);
    MPI_Comm_free(&comm);
    test_window(MPI_WIN_FLAVOR_ALLOCATE);
    shared_memory();

    WITH_ERRORS_RETURNED {
        CHECK_ERROR(C(MPI_Win_create)(in, 4, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_DISP);
        CHECK_ERROR(C(MPI_Win_allocate)(-1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win), MPI_ERR_SIZE);
        CHECK_ERROR(C(MPI_Win_allocate_shared)(4, 1, MPI_INFO_NULL, MPI_COMM_NULL, &memory, &win), MPI_ERR_COMM);
        CHECK_FAILS(MPI_Alloc_mem(-1, MPI_INFO_NULL, &memory));
    }
    MPI_Type_free(&spaced);
    return finish();
}
