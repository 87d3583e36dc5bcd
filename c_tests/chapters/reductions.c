// The collectives that reduce, in all three forms, with a sum and with an operation that shows the order of ranks.
// ranks: 1 3 4
#include "forms.h"

static MPI_Comm comm;
static MPI_Op op;
static int me, out[SPACE], in[SPACE];

// Writes the decimal digits of one operand before those of the other. It is associative and does not commute.
static int concatenate(int a, int b) {
    for (int rest = b; rest; rest /= 10) a *= 10;
    return a + b;
}

static void concatenate_all(void *a, void *b, Count *count, MPI_Datatype *type) {
    CHECK_EQ(*type, MPI_INT);
    for (Count i = 0; i < *count; i++) ((int *)b)[i] = concatenate(((int *)a)[i], ((int *)b)[i]);
}

static int operand(int r, int index) { return (r + index) % 9 + 1; }

// The result at this index over the first so many ranks.
static int reduced(int ranks, int index) {
    int value = 0;
    for (int r = 0; r < ranks; r++)
        value = op == MPI_SUM ? value + operand(r, index) : concatenate(value, operand(r, index));
    return value;
}

// Fills the operands, and returns the argument that stands for them.
static const void *operands(int in_place) {
    ERASE(in);
    for (int i = 0; i < SPACE; i++) (in_place ? in : out)[i] = operand(me, i);
    return in_place ? MPI_IN_PLACE : out;
}

static void reduce(int in_place) {
    int root = (form + 1) % size;
    COLLECTIVE(MPI_Reduce, MPI_Ireduce, operands(in_place && me == root), me == root ? in : NULL, 2, MPI_INT, op, root,
               comm);
    if (me == root) CHECK_ARRAY(in, reduced(size, 0), reduced(size, 1), in_place ? operand(me, 2) : -1);

    COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, operands(in_place), in, 2, MPI_INT, op, comm);
    CHECK_ARRAY(in, reduced(size, 0), reduced(size, 1), in_place ? operand(me, 2) : -1);
}

static void reduce_scatter(int in_place) {
    COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, operands(in_place), in, 2, MPI_INT, op, comm);
    CHECK_ARRAY(in, reduced(size, 2 * me), reduced(size, 2 * me + 1));
    if (!in_place) CHECK_EQ(in[2], -1);

    Count counts[MAX_RANKS];
    for (int r = 0; r < size; r++) counts[r] = r;
    COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, operands(in_place), in, counts, MPI_INT, op, comm);
    for (int i = 0; i < me; i++) CHECK_EQ(in[i], reduced(size, me * (me - 1) / 2 + i));
    if (!in_place) CHECK_EQ(in[me], -1);
}

static void scan(int in_place) {
    COLLECTIVE(MPI_Scan, MPI_Iscan, operands(in_place), in, 2, MPI_INT, op, comm);
    CHECK_ARRAY(in, reduced(me + 1, 0), reduced(me + 1, 1));

    COLLECTIVE(MPI_Exscan, MPI_Iexscan, operands(in_place), in, 2, MPI_INT, op, comm);
    if (me > 0) CHECK_ARRAY(in, reduced(me, 0), reduced(me, 1));
    else if (in_place) CHECK_ARRAY(in, operand(0, 0), operand(0, 1));
}

static void bad_arguments(void) {
    const MPI_Comm world = MPI_COMM_WORLD;
    Count negative[MAX_RANKS];
    ERASE(negative);
    CHECK_ERROR(COLLECTIVE(MPI_Reduce, MPI_Ireduce, out, in, 1, MPI_INT, MPI_SUM, size, world), MPI_ERR_ROOT);
    CHECK_ERROR(COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, out, in, 1, MPI_INT, MPI_OP_NULL, world), MPI_ERR_OP);
    CHECK_ERROR(COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, in, in, 1, MPI_INT, MPI_SUM, world), ALIASED);
    CHECK_ERROR(COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, out, in, 1, MPI_FLOAT, MPI_BAND, world),
                MPI_ERR_OP);
    CHECK_ERROR(COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, out, in, negative, MPI_INT, MPI_SUM, world),
                MPI_ERR_COUNT);
    CHECK_ERROR(COLLECTIVE(MPI_Scan, MPI_Iscan, out, in, 1, MPI_INT, MPI_REPLACE, world), MPI_ERR_OP);
    CHECK_ERROR(COLLECTIVE(MPI_Exscan, MPI_Iexscan, out, in, 1, MPI_INT, MPI_MAXLOC, world), MPI_ERR_OP);
}

// Each start reads the operands anew, and two requests may run at once.
static void restarting(void) {
    MPI_Request requests[2];
    C(MPI_Allreduce_init)(out, in, 1, MPI_INT, op, comm, MPI_INFO_NULL, &requests[0]);
    C(MPI_Scan_init)(out, in + 1, 1, MPI_INT, op, comm, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 3; round++) {
        out[0] = operand(me, round);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_ARRAY(in, reduced(size, round), reduced(me + 1, round));
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void a_freed_operation_serves_its_requests(void) {
    MPI_Request request;
    C(MPI_Iallreduce)(operands(0), in, 1, MPI_INT, op, comm, &request);
    MPI_Op_free(&op);
    CHECK_EQ(op, MPI_OP_NULL);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(in[0], reduced(size, 0));
}

int main(void) {
    start();
    comm = reversed_world(), me = rank_in(comm);
    MPI_Op ops[] = {MPI_SUM, MPI_OP_NULL};
    C(MPI_Op_create)(concatenate_all, 0, &ops[1]);
    IN_EACH_FORM {
        for (int i = 0; i < 4; i++) {
            op = ops[i / 2];
            reduce(i % 2);
            reduce_scatter(i % 2);
            scan(i % 2);
        }
        WITH_ERRORS_RETURNED bad_arguments();
    }
    restarting();
    a_freed_operation_serves_its_requests();
    MPI_Comm_free(&comm);
    return finish();
}
