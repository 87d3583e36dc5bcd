// The user's callbacks may call MPI: communicate, wait, and make or free objects of the kind that called them.
// ranks: 3
#include "chapter.h"

static int calls, inner_key;

// Needs the other ranks to be in their callbacks too.
static void communicate(MPI_Comm comm) {
    int sum;
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(sum, size);
    calls++;
}

// Libraries cache a private duplicate on the user's communicator, and free it with that.
static int copy_private(MPI_Comm comm, int key, void *state, void *private, void *copy, int *keep) {
    (void)comm, (void)key, (void)state;
    MPI_Comm *new = allocate(sizeof *new);
    MPI_Comm_dup(*(MPI_Comm *)private, new);
    MPI_Comm_set_attr(*new, inner_key, NULL);
    *(void **)copy = new, *keep = 1;
    return MPI_SUCCESS;
}

static int free_private(MPI_Comm comm, int key, void *private, void *state) {
    (void)key, (void)state;
    communicate(comm);
    MPI_Comm_free(private);
    free(private);
    return MPI_SUCCESS;
}

static int on_private_freed(MPI_Comm comm, int key, void *value, void *state) {
    (void)key, (void)value, (void)state;
    communicate(comm);
    return MPI_SUCCESS;
}

static void private_communicators(void) {
    MPI_Comm comm = reversed_world(), copy, *private = allocate(sizeof *private);
    int key;
    calls = 0;
    MPI_Comm_create_keyval(copy_private, free_private, &key, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_private_freed, &inner_key, NULL);
    MPI_Comm_dup(comm, private);
    MPI_Comm_set_attr(comm, key, private);
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_free(&comm);
    CHECK_EQ(calls, 1);
    communicate(copy);
    MPI_Comm_free(&copy);
    CHECK_EQ(calls, 4);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free_keyval(&inner_key);
}

// Enough new objects to move any table that holds the one being freed.
static int make_many_types(MPI_Datatype type, int key, void *value, void *state) {
    static MPI_Datatype many[1000];
    int bytes;
    (void)value, (void)state;
    for (int i = 0; i < LENGTH(many); i++) MPI_Type_contiguous(i, MPI_INT, &many[i]);
    for (int i = 0; i < LENGTH(many); i++) MPI_Type_free(&many[i]);
    MPI_Type_size(type, &bytes);
    CHECK_EQ(bytes, sizeof(int));
    calls++;
    return MPI_Type_free_keyval(&key);
}

static void a_key_that_frees_itself(void) {
    MPI_Datatype type = spaced_int();
    int key;
    calls = 0;
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, make_many_types, &key, NULL);
    MPI_Type_set_attr(type, key, NULL);
    MPI_Type_free(&type);
    CHECK_EQ(calls, 1);
}

static void handle_once(MPI_Comm *comm, int *code, ...) {
    CHECK_ERROR(*code, MPI_ERR_RANK);
    MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Send(NULL, 0, MPI_INT, 0, -5, *comm), MPI_ERR_TAG);
    communicate(*comm);
}

static void a_handler_that_removes_itself(void) {
    MPI_Comm comm = reversed_world();
    MPI_Errhandler handler;
    calls = 0;
    MPI_Comm_create_errhandler(handle_once, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    for (int i = 0; i < 2; i++) CHECK_ERROR(MPI_Send(NULL, 0, MPI_INT, size, 0, comm), MPI_ERR_RANK);
    CHECK_EQ(calls, 1);
    MPI_Comm_free(&comm);
}

// A generalized request that wraps a receive, and waits for that when it is queried.
static int wait_for_inner(void *inner, MPI_Status *status) { return MPI_Wait(inner, status); }
static int count_free(void *inner) { return (void)inner, calls++, MPI_SUCCESS; }
static int cancel_inner(void *inner, int complete) { return complete ? MPI_SUCCESS : MPI_Cancel(inner); }

static void a_request_inside_a_request(void) {
    MPI_Request inner, outer;
    MPI_Status status;
    int heard;
    calls = 0;
    MPI_Irecv(&heard, 1, MPI_INT, left(), 6, MPI_COMM_WORLD, &inner);
    MPI_Grequest_start(wait_for_inner, count_free, cancel_inner, &inner, &outer);
    MPI_Grequest_complete(outer);
    MPI_Send(&rank, 1, MPI_INT, right(), 6, MPI_COMM_WORLD);
    MPI_Wait(&outer, &status);
    CHECK_STATUS(status, left(), 6, 1);
    CHECK(heard == left() && calls == 1 && inner == MPI_REQUEST_NULL);
}

// An operation on a derived type, made from a predefined one.
static void sum_pairs(void *in, void *inout, int *count, MPI_Datatype *type) {
    int bytes;
    MPI_Type_size(*type, &bytes);
    MPI_Reduce_local(in, inout, *count * bytes / sizeof(int), MPI_INT, MPI_SUM);
}

static void an_operation_that_reduces(void) {
    enum { PAIRS = 30000 };
    static int values[2 * PAIRS];
    MPI_Datatype pair;
    MPI_Op op;
    MPI_Request request;
    for (int i = 0; i < 2 * PAIRS; i++) values[i] = i;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Op_create(sum_pairs, 1, &op);
    MPI_Allreduce(MPI_IN_PLACE, values, PAIRS, pair, op, MPI_COMM_WORLD);
    MPI_Iallreduce(MPI_IN_PLACE, values, PAIRS, pair, op, MPI_COMM_WORLD, &request);
    // Meanwhile a progress thread may run the function.
    usleep(20000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * PAIRS; i++) CHECK_EQ(values[i], i * size * size);
    MPI_Op_free(&op);
    MPI_Type_free(&pair);
}

int main(void) {
    start();
    private_communicators();
    a_key_that_frees_itself();
    a_handler_that_removes_itself();
    a_request_inside_a_request();
    an_operation_that_reduces();
    return finish();
}
