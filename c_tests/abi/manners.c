// Where the three ABIs' originals differ, each face does as its own does.
// ours: the standard leaves these open, or forbids them.
// ranks: 1 3 5
#include "chapters/chapter.h"

#define WORLD MPI_COMM_WORLD

static void aliased_buffers(int each) {
    int *all = allocate(size * each * sizeof(int)), *own = all + rank * each;
    for (int at = 0; at < each; at++) own[at] = rank * each + at;
    CHECK_ERROR(MPI_Allgather(own, each, MPI_INT, all, each, MPI_INT, WORLD), ALIASED);
    CHECK_ERROR(MPI_Gather(all, each, MPI_INT, all, each, MPI_INT, 0, MPI_COMM_SELF), ALIASED);
#ifdef OPEN_MPI
#define CHECK_COUNTING(from, to) for (int at = from; at < (to); at++) CHECK_EQ(all[at], at)
    CHECK_COUNTING(0, size * each);
    int root = size - 1, counts[MAX_RANKS], places[MAX_RANKS];
    if (rank == root) memset(all, 0, root * each * sizeof(int));
    MPI_Gather(own, each, MPI_INT, all, each, MPI_INT, root, WORLD);
    CHECK_COUNTING(0, size * each);
    if (rank != root) memset(own, 0, each * sizeof(int));
    MPI_Scatter(all, each, MPI_INT, own, each, MPI_INT, root, WORLD);
    CHECK_COUNTING(0, size * each);

    // Each rank's data begins the buffer.
    for (int peer = 0; peer < size; peer++) counts[peer] = each, places[peer] = peer * each;
    for (int varying = 0; varying < 2; varying++) {
        memset(all, 0, size * each * sizeof(int));
        for (int at = 0; at < each; at++) all[at] = rank * each + at;
        varying ? MPI_Allgatherv(all, each, MPI_INT, all, counts, places, MPI_INT, WORLD)
                : MPI_Allgather(all, each, MPI_INT, all, each, MPI_INT, WORLD);
        CHECK_COUNTING(0, size * each);
    }
    MPI_Alltoall(all, each, MPI_INT, all, each, MPI_INT, WORLD);
    for (int at = 0; at < size * each; at++) CHECK_EQ(all[at], rank * each + at % each);
    MPI_Alltoallv(all, counts, places, MPI_INT, all, counts, places, MPI_INT, WORLD);
    CHECK_COUNTING(0, size * each);
    MPI_Allreduce(all, all, each, MPI_INT, MPI_SUM, WORLD);
    for (int at = 0; at < each; at++) CHECK_EQ(all[at], size * at);
#endif
    free(all);
}

static void bytes_as_numbers(void) {
    unsigned char one = 1, sum = 0;
    double *base, swap[3] = {2.5, 0, -1};
    MPI_Win win;
    CHECK_ERROR(MPI_Allreduce(&one, &sum, 1, MPI_BYTE, MPI_SUM, WORLD), BY_ABI(MPI_ERR_OP, MPI_ERR_OP, MPI_SUCCESS));
    CHECK_ERROR(MPI_Reduce_local(&one, &sum, 1, MPI_LOGICAL1, MPI_SUM), BY_ABI(MPI_ERR_OP, MPI_ERR_OP, MPI_SUCCESS));
    CHECK_EQ(sum, BY_ABI(0, 0, size + 1));
    MPI_Win_allocate(16, 8, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    base[0] = base[1] = 0;
    MPI_Win_lock_all(0, win);
    CHECK_ERROR(MPI_Compare_and_swap(swap, swap + 1, swap + 2, MPI_DOUBLE, 0, 0, win), BY_ABI(MPI_ERR_TYPE, MPI_ERR_TYPE, 0));
    CHECK_ERROR(MPI_Accumulate(&one, 1, MPI_BYTE, 0, 1, 1, MPI_BYTE, MPI_MAX, win), BY_ABI(MPI_ERR_OP, MPI_ERR_OP, 0));
    MPI_Win_unlock_all(win);
    CHECK(base[0] == BY_ABI(0, 0, 2.5) && *(char *)&base[1] == BY_ABI(0, 0, 1));
    MPI_Win_free(&win);
}

static void elements_of_a_status(void) {
    MPI_Datatype mixed;
    MPI_Status status = {0};
    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 16}, (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE_INT}, &mixed);
    const int bytes[] = {0, 2, 4, 12, 16, 18};
    for (int elements = 0; elements < LENGTH(bytes); elements++) {
        MPI_Status_set_elements(&status, mixed, elements);
        CHECK_EQ(count_of(&status, MPI_BYTE), BY_ABI(16 * elements, bytes[elements], bytes[elements]));
    }
    MPI_Type_free(&mixed);
}

static void communicators(void) {
    MPI_Comm grid, part;
    MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &grid);
    MPI_Cart_sub(grid, (int[]){0}, &part);
    CHECK_EQ(part == MPI_COMM_NULL ? 0 : size_of(part), BY_ABI(rank == 0, 1, 1));
#ifdef OPEN_MPI
    enum { CORE = 2, CLUSTER = 11 };
    MPI_Comm_split_type(WORLD, CORE, 0, MPI_INFO_NULL, &part);
    CHECK_EQ(size_of(part), 1);
    MPI_Comm_split_type(WORLD, CLUSTER, 0, MPI_INFO_NULL, &part);
    CHECK_EQ(size_of(part), size);
#endif
}

#ifdef OPEN_MPI
int MPIX_Allreduce_init(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Info, MPI_Request *);
int MPIX_Query_rocm_support(void);

static void particulars(void) {
    int sum = 0, bytes;
    MPI_Request request;
    MPIX_Allreduce_init(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, NULL);
    MPI_Request_free(&request);
    MPI_Type_size(MPI_2DOUBLE_COMPLEX, &bytes);
    CHECK(sum == size * size && bytes == 32 && !MPIX_Query_rocm_support());
    CHECK_ERROR(MPI_Comm_rank(NULL, &sum), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_rank(MPI_Comm_f2c(77), &sum), MPI_ERR_COMM);
}
#endif

int main(void) {
    start();
    return_errors();
    aliased_buffers(2);
    aliased_buffers(50000);
    bytes_as_numbers();
    elements_of_a_status();
    communicators();
#ifdef OPEN_MPI
    particulars();
#endif
    return finish();
}
