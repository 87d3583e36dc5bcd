// Cartesian, graph and distributed graph topologies report what they were made from.
// ranks: 7
// once: it needs no particular transport
#include "chapter.h"

#define WORLD MPI_COMM_WORLD
#define INTS(...) ((int[]){__VA_ARGS__})

static MPI_Comm comm;
static int a[8], b[8], c[8], d[8];

static int topology_of(MPI_Comm of) {
    int kind;
    MPI_Topo_test(of, &kind);
    return kind;
}

// A duplicate has the topology, and outlives the original.
static void replace_by_duplicate(void) {
    MPI_Comm original = comm;
    MPI_Comm_dup(original, &comm);
    MPI_Comm_free(&original);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
}

#define CHECK_DIMS(nodes, given, ...) \
    do { \
        memcpy(a, given, sizeof given); \
        MPI_Dims_create(nodes, LENGTH(given), a); \
        CHECK_ARRAY(a, __VA_ARGS__); \
    } while (0)

static void dimensions(void) {
    CHECK_DIMS(6, INTS(0, 0), 3, 2);
    CHECK_DIMS(7, INTS(0, 0), 7, 1);
    CHECK_DIMS(6, INTS(0, 3, 0), 2, 3, 1);
    CHECK_DIMS(72, INTS(0, 0), 9, 8);
    CHECK_DIMS(120, INTS(0, 0, 0), 6, 5, 4);
    CHECK_DIMS(1, INTS(0, 0), 1, 1);
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Dims_create(7, 3, INTS(0, 3, 0)), MPI_ERR_DIMS);
        CHECK_ERROR(MPI_Dims_create(6, 2, INTS(-1, 0)), MPI_ERR_DIMS);
    }
}

// Two rows of three. Each row is a ring, and the last rank is left out.
static void cartesian(void) {
    const int dims[] = {2, 3}, periods[] = {0, 1}, row = rank / 3, column = rank % 3;
    MPI_Cart_map(WORLD, 2, dims, periods, a);
    CHECK_EQ(a[0], rank < 6 ? rank : MPI_UNDEFINED);
    MPI_Cart_create(WORLD, 2, dims, periods, 0, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, rank == 6);
    if (rank == 6) return;
    replace_by_duplicate();
    CHECK_EQ(topology_of(comm), MPI_CART);
    MPI_Cartdim_get(comm, a);
    CHECK_EQ(a[0], 2);
    MPI_Cart_get(comm, 2, a, a + 2, a + 4);
    CHECK_ARRAY(a, 2, 3, 0, 1, row, column);
    MPI_Cart_coords(comm, 5, 2, a);
    CHECK_ARRAY(a, 1, 2);
    MPI_Cart_rank(comm, INTS(1, -5), a);
    CHECK_EQ(a[0], 4);
    MPI_Cart_shift(comm, 0, 1, a, a + 1);
    CHECK_ARRAY(a, row ? column : MPI_PROC_NULL, row ? MPI_PROC_NULL : column + 3);
    MPI_Cart_shift(comm, 1, -4, a, a + 1);
    CHECK_ARRAY(a, 3 * row + (column + 1) % 3, 3 * row + (column + 2) % 3);

    MPI_Comm part;
    MPI_Cart_sub(comm, INTS(0, 1), &part);
    MPI_Cart_get(part, 1, a, a + 1, a + 2);
    CHECK_ARRAY(a, 3, 1, column);
    MPI_Allgather(&rank, 1, MPI_INT, a, 1, MPI_INT, part);
    CHECK_ARRAY(a, 3 * row, 3 * row + 1, 3 * row + 2);
    MPI_Comm_free(&part);

    CHECK_ERROR(MPI_Cart_rank(comm, INTS(2, 0), a), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Cart_coords(comm, 6, 2, a), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Cart_shift(comm, 2, 1, a, a + 1));
    CHECK_ERROR(MPI_Graphdims_get(comm, a, b), MPI_ERR_TOPOLOGY);
    MPI_Comm_free(&comm);
}

// Edges may be repeated, and may be loops.
static void graph(void) {
    const int index[] = {3, 4, 4, 7}, edges[] = {3, 1, 3, 0, 0, 3, 0};
    MPI_Graph_map(WORLD, 4, index, edges, a);
    CHECK_EQ(a[0], rank < 4 ? rank : MPI_UNDEFINED);
    MPI_Graph_create(WORLD, 4, index, edges, 0, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, rank >= 4);
    if (rank >= 4) return;
    replace_by_duplicate();
    CHECK_EQ(topology_of(comm), MPI_GRAPH);
    MPI_Graphdims_get(comm, a, a + 1);
    CHECK_ARRAY(a, 4, 7);
    MPI_Graph_get(comm, 4, 7, a, b);
    CHECK_ARRAY(a, 3, 4, 4, 7);
    CHECK_ARRAY(b, 3, 1, 3, 0, 0, 3, 0);
    for (int r = 0; r < 4; r++) MPI_Graph_neighbors_count(comm, r, &a[r]);
    CHECK_ARRAY(a, 3, 1, 0, 3);
    ERASE(a);
    MPI_Graph_neighbors(comm, 3, 8, a);
    CHECK_ARRAY(a, 0, 3, 0, -1);
    CHECK_ERROR(MPI_Graph_neighbors_count(comm, 4, a), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Graph_neighbors(comm, -3, 8, a), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Cartdim_get(comm, a), MPI_ERR_TOPOLOGY);
    MPI_Comm_free(&comm);
}

static void distributed_graph(void) {
    MPI_Dist_graph_create_adjacent(WORLD, 2, INTS(right(), left()), INTS(5, 6), 2, INTS(right(), left()), INTS(6, 5),
                                   MPI_INFO_NULL, 0, &comm);
    replace_by_duplicate();
    CHECK_EQ(topology_of(comm), MPI_DIST_GRAPH);
    MPI_Dist_graph_neighbors_count(comm, a, a + 1, a + 2);
    CHECK_ARRAY(a, 2, 2, 1);
    MPI_Dist_graph_neighbors(comm, 2, a, a + 2, 2, a + 4, a + 6);
    CHECK_ARRAY(a, right(), left(), 5, 6, right(), left(), 6, 5);
    MPI_Comm_free(&comm);

    // The last rank alone describes a ring.
    for (int r = 0; r < size; r++) a[r] = r, b[r] = 1, c[r] = (r + 1) % size, d[r] = 10 + r;
    int describes = rank == size - 1;
    MPI_Dist_graph_create(WORLD, describes ? size : 0, a, b, c, describes ? d : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0,
                          &comm);
    MPI_Dist_graph_neighbors(comm, 1, a, a + 1, 1, a + 2, a + 3);
    CHECK_ARRAY(a, left(), 10 + left(), right(), 10 + rank);
    MPI_Comm_free(&comm);

    // Each rank adds an edge from itself to rank 0.
    MPI_Dist_graph_create(WORLD, 1, &rank, INTS(1), INTS(0), MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    MPI_Dist_graph_neighbors_count(comm, a, a + 1, a + 2);
    CHECK_ARRAY(a, rank ? 0 : size, 1, 0);
    MPI_Comm_free(&comm);
}

static void bad_arguments(void) {
    CHECK_ERROR(MPI_Topo_test(MPI_COMM_NULL, a), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Cart_create(WORLD, 2, INTS(2, 4), INTS(0, 0), 0, &comm));
    CHECK_FAILS(MPI_Cart_map(WORLD, 2, INTS(2, 4), INTS(0, 0), a));
    CHECK_FAILS(MPI_Graph_create(WORLD, 2, INTS(1, 2), INTS(1, 9), 0, &comm));
    CHECK_FAILS(MPI_Graph_map(WORLD, 8, INTS(0, 0, 0, 0, 0, 0, 0, 0), INTS(0), a));
#ifdef UNDERWAY // MPICH 4.0 crashes on these.
    CHECK_ERROR(MPI_Cart_get(WORLD, 2, a, b, c), MPI_ERR_TOPOLOGY);
    CHECK_ERROR(MPI_Cart_sub(WORLD, INTS(1), &comm), MPI_ERR_TOPOLOGY);
    CHECK_ERROR(MPI_Graph_get(WORLD, 8, 8, a, b), MPI_ERR_TOPOLOGY);
#endif
    CHECK_FAILS(MPI_Dist_graph_create_adjacent(WORLD, -1, a, b, 0, c, d, MPI_INFO_NULL, 0, &comm));
    CHECK_FAILS(MPI_Dist_graph_create(WORLD, -1, a, b, c, d, MPI_INFO_NULL, 0, &comm));
    CHECK_ERROR(MPI_Dist_graph_neighbors_count(WORLD, a, b, c), MPI_ERR_TOPOLOGY);
    CHECK_ERROR(MPI_Dist_graph_neighbors(WORLD, 1, a, b, 1, c, d), MPI_ERR_TOPOLOGY);
}

int main(void) {
    start();
    CHECK_EQ(topology_of(WORLD), MPI_UNDEFINED);
    dimensions();
    cartesian();
    graph();
    distributed_graph();
    WITH_ERRORS_RETURNED bad_arguments();
    return finish();
}
