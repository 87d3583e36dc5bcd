// Neighbourhood collectives on each kind of topology, in all three forms.
// ranks: 3 4
#include "forms.h"

// A block from MPI_PROC_NULL stays as it was.
#define CHECK_FROM(block, count, from, to) CHECK_LONE_BLOCK(block, (from) == MPI_PROC_NULL ? 0 : (count), from, to)

static void exchange(MPI_Comm comm, int ins, const int *sources, int outs, const int *targets) {
    int out[SPACE], in[SPACE];
    Count in_counts[MAX_RANKS], out_counts[MAX_RANKS];
    Displacement displacements[MAX_RANKS];
    MPI_Aint offsets[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS], spaced = spaced_int();
    for (int i = 0; i < MAX_RANKS; i++) {
        // Each rank sends one int more than its rank.
        out_counts[i] = rank + 1, in_counts[i] = i < ins && sources[i] != MPI_PROC_NULL ? sources[i] + 1 : 1;
        displacements[i] = (MAX_RANKS - 1 - i) * SLOT, offsets[i] = displacements[i] * sizeof(int), types[i] = MPI_INT;
    }
    IN_EACH_FORM {
        write_block(out, MAX_RANKS, rank, 0);
        ERASE(in);
        COLLECTIVE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, 1, MPI_INT, in, 1, spaced, comm);
        for (int i = 0; i < ins; i++) CHECK_FROM(in + 2 * i, 1, sources[i], 0);
        CHECK_EQ(in[2 * ins], -1);

        ERASE(in);
        COLLECTIVE(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, out, rank + 1, MPI_INT, in, in_counts,
                   displacements, MPI_INT, comm);
        for (int i = 0; i < ins; i++) CHECK_FROM(in + displacements[i], in_counts[i], sources[i], 0);

        for (int i = 0; i < outs; i++) out[i] = item(rank, targets[i], 0);
        ERASE(in);
        COLLECTIVE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, 1, MPI_INT, in, 1, spaced, comm);
        for (int i = 0; i < ins; i++) CHECK_FROM(in + 2 * i, 1, sources[i], rank);

        for (int i = 0; i < outs; i++) write_block(out + displacements[i], rank + 1, rank, targets[i]);
        ERASE(in);
        COLLECTIVE(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, out, out_counts, displacements, MPI_INT, in,
                   in_counts, displacements, MPI_INT, comm);
        for (int i = 0; i < ins; i++) CHECK_FROM(in + displacements[i], in_counts[i], sources[i], rank);

        ERASE(in);
        COLLECTIVE(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, out, out_counts, offsets, types, in, in_counts,
                   offsets, types, comm);
        for (int i = 0; i < ins; i++) CHECK_FROM(in + displacements[i], in_counts[i], sources[i], rank);
    }
    MPI_Type_free(&spaced);
    MPI_Comm_free(&comm);
}

static void line(int periodic) {
    MPI_Comm comm;
    int sides[] = {periodic || rank > 0 ? left() : MPI_PROC_NULL, periodic || right() > 0 ? right() : MPI_PROC_NULL};
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &comm);
    exchange(comm, 2, sides, 2, sides);
}

// Rank 0 is the centre, and lists the others backwards.
static void star(void) {
    MPI_Comm comm;
    int index[MAX_RANKS], edges[2 * MAX_RANKS] = {0};
    for (int r = 0; r < size; r++) index[r] = size - 1 + r, edges[r] = size - 1 - r;
    MPI_Graph_create(MPI_COMM_WORLD, size, index, edges, 0, &comm);
    if (rank == 0) exchange(comm, size - 1, edges, size - 1, edges);
    else exchange(comm, 1, (int[]){0}, 1, (int[]){0});
}

static void one_way_ring(void) {
    MPI_Comm comm;
    int source = left(), target = right();
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &source, MPI_UNWEIGHTED, 1, &target, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, 0, &comm);
    exchange(comm, 1, &source, 1, &target);
}

#if HAS_MPI_4_1 // MPICH 4.0 gets these two wrong.
// Each rank sends to all higher ones, so the first has no source and the last no target.
static void unequal_degrees(void) {
    MPI_Comm comm;
    int sources[MAX_RANKS], targets[MAX_RANKS], outs = size - 1 - rank;
    for (int i = 0; i < MAX_RANKS; i++) sources[i] = rank - 1 - i, targets[i] = rank + 1 + i;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, rank, sources, MPI_UNWEIGHTED, outs, targets, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, 0, &comm);
    exchange(comm, rank, sources, outs, targets);
}

// In a periodic dimension of one or two, both neighbours are one rank. What goes up still arrives from below.
static void short_dimensions(void) {
    MPI_Comm comm;
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 1}, (int[]){1, 1}, 0, &comm);
    if (comm == MPI_COMM_NULL) return;
    IN_EACH_FORM {
        int out[4], in[4];
        write_block(out, 4, rank, 0);
        COLLECTIVE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT, comm);
        CHECK_ARRAY(in, item(1 - rank, 0, 1), item(1 - rank, 0, 0), item(rank, 0, 3), item(rank, 0, 2));
    }
    MPI_Comm_free(&comm);
}
#endif

int main(void) {
    start();
    line(0);
    line(1);
    star();
    one_way_ring();
#if HAS_MPI_4_1
    unequal_degrees();
    short_dimensions();
#endif
    WITH_ERRORS_RETURNED IN_EACH_FORM {
        int in[2];
        CHECK_ERROR(COLLECTIVE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, &rank, 1, MPI_INT, in, 1, MPI_INT,
                               MPI_COMM_NULL), MPI_ERR_COMM);
#ifdef UNDERWAY // MPICH 4.0 does not check it in every form.
        CHECK_ERROR(COLLECTIVE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, &rank, 1, MPI_INT, in, 1, MPI_INT,
                               MPI_COMM_WORLD), MPI_ERR_TOPOLOGY);
#endif
    }
    return finish();
}
