// The collectives that move data, in all three forms, with and without MPI_IN_PLACE.
// ranks: 1 3 4
#include "forms.h"

static MPI_Comm comm;
static MPI_Datatype spaced;
static int me, root, out[SPACE], in[SPACE];
static Count counts[MAX_RANKS];
static Displacement displacements[MAX_RANKS];

// No rank leaves before the last has come, which first makes a file.
static void barrier(void) {
    char name[] = {'0' + form, 0};
    if (me == root) {
        usleep(5000);
        fclose(fopen(name, "w"));
    }
    if (form == BLOCKING) MPI_Barrier(comm);
    if (form == NONBLOCKING) complete(MPI_Ibarrier(comm, &pending));
    if (form == PERSISTENT) complete(MPI_Barrier_init(comm, MPI_INFO_NULL, &pending));
    CHECK_EQ(access(name, F_OK), 0);
}

static void broadcast(void) {
    ERASE(in);
    if (me == root) {
        COLLECTIVE(MPI_Bcast, MPI_Ibcast, ((int[]){5, 6}), 2, MPI_INT, root, comm);
    } else {
        COLLECTIVE(MPI_Bcast, MPI_Ibcast, in, 2, spaced, root, comm);
        CHECK_ARRAY(in, 5, -1, 6, -1, -1);
    }
}

static void gather(int in_place) {
    const void *source = in_place && me == root ? MPI_IN_PLACE : out;
    write_block(out, MAX_RANKS, me, root);
    ERASE(in);
    if (source == MPI_IN_PLACE) in[4 * me] = out[0], in[4 * me + 2] = out[1];
    // The receiving side means nothing away from the root.
    COLLECTIVE(MPI_Gather, MPI_Igather, source, 2, MPI_INT, me == root ? in : NULL, 2,
               me == root ? spaced : MPI_DATATYPE_NULL, root, comm);
    for (int r = 0; me == root && r < size; r++) CHECK_ARRAY(in + 4 * r, item(r, root, 0), -1, item(r, root, 1), -1);

    ERASE(in);
    if (source == MPI_IN_PLACE) write_block(in + displacements[me], me, me, root);
    COLLECTIVE(MPI_Gatherv, MPI_Igatherv, source, me, MPI_INT, in, me == root ? counts : NULL,
               me == root ? displacements : NULL, MPI_INT, root, comm);
    for (int r = 0; me == root && r < size; r++) CHECK_LONE_BLOCK(in + displacements[r], r, r, root);
}

static void scatter(int in_place) {
    void *target = in_place && me == root ? MPI_IN_PLACE : in;
    for (int r = 0; r < size; r++) out[4 * r] = item(me, r, 0), out[4 * r + 2] = item(me, r, 1);
    ERASE(in);
    COLLECTIVE(MPI_Scatter, MPI_Iscatter, me == root ? out : NULL, 2, me == root ? spaced : MPI_DATATYPE_NULL, target,
               2, MPI_INT, root, comm);
    CHECK_LONE_BLOCK(in, target == in ? 2 : 0, root, me);

    for (int r = 0; r < size; r++) write_block(out + displacements[r], r, me, r);
    ERASE(in);
    COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, out, me == root ? counts : NULL, me == root ? displacements : NULL,
               MPI_INT, target, me, MPI_INT, root, comm);
    CHECK_LONE_BLOCK(in, target == in ? me : 0, root, me);
}

static void allgather(int in_place) {
    const void *source = in_place ? MPI_IN_PLACE : out;
    MPI_Datatype type = in_place ? MPI_DATATYPE_NULL : MPI_INT;
    write_block(out, MAX_RANKS, me, 0);
    ERASE(in);
    if (in_place) in[4 * me] = out[0], in[4 * me + 2] = out[1];
    COLLECTIVE(MPI_Allgather, MPI_Iallgather, source, 2, type, in, 2, spaced, comm);
    for (int r = 0; r < size; r++) CHECK_ARRAY(in + 4 * r, item(r, 0, 0), -1, item(r, 0, 1), -1);

    ERASE(in);
    if (in_place) write_block(in + displacements[me], me, me, 0);
    COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, source, me, type, in, counts, displacements, MPI_INT, comm);
    for (int r = 0; r < size; r++) CHECK_LONE_BLOCK(in + displacements[r], r, r, 0);
}

static void alltoall(int in_place) {
    const void *source = in_place ? MPI_IN_PLACE : out;
    int *data = in_place ? in : out;
    ERASE(in);
    for (int r = 0; r < size; r++) write_block(data + 2 * r, 2, me, r);
    COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, source, 2, MPI_INT, in, 2, MPI_INT, comm);
    for (int r = 0; r < size; r++) CHECK_BLOCK(in + 2 * r, 2, r, me);
    CHECK_EQ(in[2 * size], -1);

    // In place, two ranks must exchange equal amounts.
    Count out_counts[MAX_RANKS], in_counts[MAX_RANKS];
    for (int r = 0; r < size; r++) out_counts[r] = in_place ? me + r : r, in_counts[r] = in_place ? me + r : me;
    ERASE(in);
    for (int r = 0; r < size; r++) write_block(data + displacements[r], out_counts[r], me, r);
    COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, source, out_counts, displacements, MPI_INT, in, in_counts, displacements,
               MPI_INT, comm);
    for (int r = 0; r < size; r++) CHECK_LONE_BLOCK(in + displacements[r], in_counts[r], r, me);

    // Here displacements are in bytes, and blocks from odd ranks arrive spaced out.
    Displacement offsets[MAX_RANKS];
    MPI_Datatype out_types[MAX_RANKS], in_types[MAX_RANKS];
    ERASE(in);
    for (int r = 0; r < size; r++) {
        in_counts[r] = 2, offsets[r] = displacements[r] * sizeof(int);
        out_types[r] = MPI_INT, in_types[r] = r % 2 ? spaced : MPI_INT;
        data[displacements[r]] = item(me, r, 0);
        data[displacements[r] + 1 + (in_place && r % 2)] = item(me, r, 1);
    }
    COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, source, in_counts, offsets, out_types, in, in_counts, offsets, in_types,
               comm);
    for (int r = 0; r < size; r++) {
        if (r % 2) CHECK_ARRAY(in + displacements[r], item(r, me, 0), -1, item(r, me, 1), -1);
        else CHECK_LONE_BLOCK(in + displacements[r], 2, r, me);
    }
}

static void bad_arguments(void) {
    const MPI_Comm world = MPI_COMM_WORLD;
    Count negative[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
    for (int r = 0; r < size; r++) negative[r] = -1, types[r] = MPI_INT;
    CHECK_ERROR(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_ERROR(COLLECTIVE(MPI_Bcast, MPI_Ibcast, in, 1, MPI_INT, size, world), MPI_ERR_ROOT);
    CHECK_ERROR(COLLECTIVE(MPI_Gather, MPI_Igather, out, -1, MPI_INT, in, 1, MPI_INT, 0, world), MPI_ERR_COUNT);
    CHECK_ERROR(COLLECTIVE(MPI_Gatherv, MPI_Igatherv, out, 1, MPI_INT, in, counts, displacements, MPI_INT, MPI_ROOT,
                           world), MPI_ERR_ROOT);
    CHECK_ERROR(COLLECTIVE(MPI_Scatter, MPI_Iscatter, out, 1, MPI_INT, in, 1, MPI_DATATYPE_NULL, 0, world),
                MPI_ERR_TYPE);
    CHECK_ERROR(COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, out, counts, displacements, MPI_INT, in, 1, MPI_INT, size,
                           world), MPI_ERR_ROOT);
    CHECK_ERROR(COLLECTIVE(MPI_Allgather, MPI_Iallgather, out, 1, MPI_INT, NULL, 1, MPI_INT, world), MPI_ERR_BUFFER);
    CHECK_ERROR(COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, out, 1, MPI_INT, in, negative, displacements, MPI_INT,
                           world), MPI_ERR_COUNT);
    CHECK_EQ(COLLECTIVE(MPI_Allgather, MPI_Iallgather, in, 0, MPI_INT, in, 0, MPI_INT, world), MPI_SUCCESS);
    CHECK_ERROR(COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, in, 1, MPI_INT, in, 1, MPI_INT, world), ALIASED);
    CHECK_ERROR(COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, out, negative, displacements, MPI_INT, in, counts,
                           displacements, MPI_INT, world), MPI_ERR_COUNT);
    CHECK_ERROR(COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, out, counts, displacements, types, in, negative,
                           displacements, types, world), MPI_ERR_COUNT);
}

// Several are in flight at once, end in any order, and never match a receive.
static void overlapping(void) {
    MPI_Request requests[MAX_RANKS], receive;
    MPI_Status status;
    MPI_Irecv(out, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &receive);
    for (int r = 0; r < size; r++) {
        in[r] = me;
        C(MPI_Ibcast)(&in[r], 1, MPI_INT, r, comm, &requests[r]);
    }
    MPI_Barrier(comm);
    for (int r = size - 1; r >= 0; r--) {
        MPI_Wait(&requests[r], MPI_STATUS_IGNORE);
        CHECK_EQ(in[r], r);
    }
    MPI_Cancel(&receive);
    MPI_Wait(&receive, &status);
    CHECK(was_cancelled(&status));
}

#ifdef UNDERWAY // MPICH 4.0 cannot start this one twice.
// A persistent one reads its buffer at each start, and keeps its type and communicator.
static void restarting(void) {
    MPI_Request request;
    C(MPI_Allgather_init)(out, 1, MPI_INT, in, 1, spaced, comm, MPI_INFO_NULL, &request);
    MPI_Type_free(&spaced);
    MPI_Comm_free(&comm);
    for (int round = 0; round < 3; round++) {
        out[0] = item(me, round, 0);
        ERASE(in);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int r = 0; r < size; r++) CHECK_LONE_BLOCK(in + 2 * r, 1, r, round);
    }
    MPI_Request_free(&request);
}
#endif

int main(void) {
    start();
    comm = reversed_world(), me = rank_in(comm), spaced = spaced_int();
    uneven_blocks(size, counts, displacements);
    IN_EACH_FORM {
        root = (form + 1) % size;
        barrier();
        broadcast();
        for (int in_place = 0; in_place < 2; in_place++) {
            gather(in_place);
            scatter(in_place);
            allgather(in_place);
            alltoall(in_place);
        }
        WITH_ERRORS_RETURNED bad_arguments();
    }
    overlapping();
#ifdef UNDERWAY
    restarting();
#endif
    return finish();
}
