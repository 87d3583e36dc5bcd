// Collectives between the two groups of an intercommunicator, in all three forms.
// ranks: 2 5
#include "forms.h"

static MPI_Comm inter;
static int me, locals, remotes, out[SPACE], in[SPACE];
static Count counts[MAX_RANKS];
static Displacement displacements[MAX_RANKS];

// Blocks are labelled with ranks in the world, so one from the wrong group shows.
static int remote(int r) { return 2 * r + 1 - rank % 2; }

static int sum_of_remotes(int index) {
    int sum = 0;
    for (int r = 0; r < remotes; r++) sum += item(remote(r), 0, index);
    return sum;
}

// The root is the last rank of the even or of the odd group.
static void rooted(int side) {
    int root = rank % 2 != side ? remotes - 1 : me == locals - 1 ? MPI_ROOT : MPI_PROC_NULL;
    int is_root = root == MPI_ROOT, is_leaf = rank % 2 != side, origin = remote(remotes - 1);

    // MPICH gets the later forms wrong unless the root is the first rank.
    if (ON_UNDERWAY || form == BLOCKING || size == 2) {
        ERASE(in);
        if (is_root) write_block(in, 2, rank, 0);
        COLLECTIVE(MPI_Bcast, MPI_Ibcast, in, 2, MPI_INT, root, inter);
        if (!is_root) CHECK_LONE_BLOCK(in, is_leaf ? 2 : 0, origin, 0);
    }

    write_block(out, MAX_RANKS, rank, 0);
    ERASE(in);
    COLLECTIVE(MPI_Gather, MPI_Igather, out, 2, MPI_INT, in, 2, MPI_INT, root, inter);
    for (int r = 0; is_root && r < remotes; r++) CHECK_BLOCK(in + 2 * r, 2, remote(r), 0);
    CHECK_EQ(in[is_root ? 2 * remotes : 0], -1);

    ERASE(in);
    COLLECTIVE(MPI_Gatherv, MPI_Igatherv, out, me, MPI_INT, in, counts, displacements, MPI_INT, root, inter);
    for (int r = 0; is_root && r < remotes; r++) CHECK_LONE_BLOCK(in + displacements[r], r, remote(r), 0);

    ERASE(in);
    COLLECTIVE(MPI_Reduce, MPI_Ireduce, out, in, 2, MPI_INT, MPI_SUM, root, inter);
    if (is_root) CHECK_ARRAY(in, sum_of_remotes(0), sum_of_remotes(1), -1);

    for (int r = 0; r < remotes; r++) write_block(out + 2 * r, 2, rank, remote(r));
    ERASE(in);
    COLLECTIVE(MPI_Scatter, MPI_Iscatter, out, 2, MPI_INT, in, 2, MPI_INT, root, inter);
    CHECK_LONE_BLOCK(in, is_leaf ? 2 : 0, origin, rank);

    for (int r = 0; r < remotes; r++) write_block(out + displacements[r], r, rank, remote(r));
    ERASE(in);
    COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, out, counts, displacements, MPI_INT, in, me, MPI_INT, root, inter);
    CHECK_LONE_BLOCK(in, is_leaf ? me : 0, origin, rank);
}

static void moving(void) {
    // The two directions may carry different amounts.
    int sent = 1 + rank % 2, received = 3 - sent;
    write_block(out, MAX_RANKS, rank, 0);
    COLLECTIVE(MPI_Allgather, MPI_Iallgather, out, sent, MPI_INT, in, received, MPI_INT, inter);
    for (int r = 0; r < remotes; r++) CHECK_BLOCK(in + received * r, received, remote(r), 0);

    ERASE(in);
    COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, out, me, MPI_INT, in, counts, displacements, MPI_INT, inter);
    for (int r = 0; r < remotes; r++) CHECK_LONE_BLOCK(in + displacements[r], r, remote(r), 0);

    for (int r = 0; r < remotes; r++) write_block(out + sent * r, sent, rank, remote(r));
    COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, out, sent, MPI_INT, in, received, MPI_INT, inter);
    for (int r = 0; r < remotes; r++) CHECK_BLOCK(in + received * r, received, remote(r), rank);

    Count mine[MAX_RANKS];
    Displacement offsets[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
    for (int r = 0; r < remotes; r++) {
        mine[r] = me, offsets[r] = displacements[r] * sizeof(int), types[r] = MPI_INT;
        write_block(out + displacements[r], r, rank, remote(r));
    }
    ERASE(in);
    COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, out, counts, displacements, MPI_INT, in, mine, displacements, MPI_INT,
               inter);
    for (int r = 0; r < remotes; r++) CHECK_LONE_BLOCK(in + displacements[r], me, remote(r), rank);
    ERASE(in);
    COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, out, counts, offsets, types, in, mine, offsets, types, inter);
    for (int r = 0; r < remotes; r++) CHECK_LONE_BLOCK(in + displacements[r], me, remote(r), rank);
}

// Each group gets the result over the other.
static void reducing(void) {
    int total = locals * remotes;
    write_block(out, total + 1, rank, 0);
    ERASE(in);
    COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, out, in, 2, MPI_INT, MPI_SUM, inter);
    CHECK_ARRAY(in, sum_of_remotes(0), sum_of_remotes(1), -1);

    ERASE(in);
    COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, out, in, remotes, MPI_INT, MPI_SUM, inter);
    for (int i = 0; i < remotes; i++) CHECK_EQ(in[i], sum_of_remotes(me * remotes + i));
    CHECK_EQ(in[remotes], -1);

    // One each, and the rest to the last rank.
    Count shares[MAX_RANKS];
    for (int r = 0; r < locals; r++) shares[r] = r < locals - 1 ? 1 : total - r;
    ERASE(in);
    COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, out, in, shares, MPI_INT, MPI_SUM, inter);
    for (int i = 0; i < shares[me]; i++) CHECK_EQ(in[i], sum_of_remotes(me + i));
    CHECK_EQ(in[shares[me]], -1);
}

static void barrier(void) {
    char name[] = {'0' + form, 0};
    if (rank == size - 1) {
        usleep(5000);
        fclose(fopen(name, "w"));
    }
    if (form == BLOCKING) MPI_Barrier(inter);
    if (form == NONBLOCKING) complete(MPI_Ibarrier(inter, &pending));
    if (form == PERSISTENT) complete(MPI_Barrier_init(inter, MPI_INFO_NULL, &pending));
    if (rank % 2 != (size - 1) % 2) CHECK_EQ(access(name, F_OK), 0);
}

int main(void) {
    start();
    inter = evens_and_odds(), me = rank_in(inter), locals = size_of(inter);
    MPI_Comm_remote_size(inter, &remotes);
    uneven_blocks(remotes, counts, displacements);
    IN_EACH_FORM {
        barrier();
        rooted(0);
        rooted(1);
        moving();
        reducing();
    }
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    CHECK_ERROR(C(MPI_Bcast)(in, 1, MPI_INT, remotes, inter), MPI_ERR_ROOT);
    CHECK_ERROR(C(MPI_Allreduce)(MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    CHECK_ERROR(C(MPI_Scan)(out, in, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    CHECK_ERROR(C(MPI_Exscan)(out, in, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    MPI_Comm_free(&inter);
    return finish();
}
