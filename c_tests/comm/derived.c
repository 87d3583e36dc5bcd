// Splits, intercommunicators, topologies and attributes.
// ranks: 4
#include "check.h"

static int deleted;

static int count_deletion(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)state;
    return deleted += *(int *)value, MPI_SUCCESS;
}

int main(void) {
    MPI_Comm half, inter, merged, copy, ring;
    int number, key, flag, *value, around[2];
    start();
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Comm_rank(half, &number);
    CHECK_EQ(number, rank < 2);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 3 - rank % 2, 5, &inter);
    MPI_Allreduce(&rank, &number, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQ(number, rank % 2 ? 0 + 2 : 1 + 3);
    MPI_Intercomm_merge(inter, rank % 2 == 0, &merged);
    MPI_Comm_rank(merged, &number);
    CHECK_EQ(number, ((int[]){3, 1, 2, 0})[rank]);
    MPI_Comm_compare(merged, MPI_COMM_WORLD, &number);
    CHECK_EQ(number, MPI_SIMILAR);

    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, count_deletion, &key, NULL);
    MPI_Comm_set_attr(inter, key, &(int){7});
    MPI_Comm_dup(inter, &copy);
    MPI_Comm_get_attr(copy, key, &value, &flag);
    CHECK(flag && *value == 7);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&inter);
    CHECK_EQ(deleted, 14);

    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &(int){1}, 0, &ring);
    MPI_Neighbor_alltoall((int[]){-rank, rank}, 1, MPI_INT, around, 1, MPI_INT, ring);
    CHECK(around[0] == (rank + 3) % 4 && around[1] == -((rank + 1) % 4));
    return finish();
}
