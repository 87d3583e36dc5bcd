// The members of each kind of derived group, and their order.
// ranks: 5
// once: it sends nothing
#include "chapter.h"

static MPI_Group world, group;

// `group` has these ranks of the world, in this order. It is then freed.
#define CHECK_MEMBERS(...) check_members(LENGTH(((int[]){__VA_ARGS__})), (int[]){__VA_ARGS__})

static void check_members(int count, const int *expected) {
    int members[5], group_size, group_rank, my_place = MPI_UNDEFINED;
    MPI_Group_size(group, &group_size);
    CHECK_EQ(group_size, count);
    MPI_Group_translate_ranks(group, count, (int[]){0, 1, 2, 3, 4}, world, members);
    for (int i = 0; i < count; i++) {
        CHECK_EQ(members[i], expected[i]);
        if (members[i] == rank) my_place = i;
    }
    MPI_Group_rank(group, &group_rank);
    CHECK_EQ(group_rank, my_place);
    MPI_Group_free(&group);
    CHECK_EQ(group, MPI_GROUP_NULL);
}

static int compare(MPI_Group a, MPI_Group b) {
    int result;
    MPI_Group_compare(a, b, &result);
    return result;
}

static void subsets(void) {
    MPI_Group_incl(world, 3, (int[]){4, 0, 2}, &group);
    CHECK_MEMBERS(4, 0, 2);
    MPI_Group_excl(world, 2, (int[]){3, 0}, &group);
    CHECK_MEMBERS(1, 2, 4);
    MPI_Group_range_incl(world, 2, (int[][3]){{4, 1, -2}, {0, 1, 1}}, &group);
    CHECK_MEMBERS(4, 2, 0, 1);
    MPI_Group_range_excl(world, 2, (int[][3]){{3, 0, -3}, {4, 4, 7}}, &group);
    CHECK_MEMBERS(1, 2);
    MPI_Group_incl(world, 0, NULL, &group);
    CHECK_EQ(group, MPI_GROUP_EMPTY);
    MPI_Group_free(&group);
    CHECK_EQ(group, MPI_GROUP_NULL);
}

static void set_operations(void) {
    MPI_Group a, b, other;
    int ranks[4];
    MPI_Group_incl(world, 3, (int[]){3, 0, 2}, &a);
    MPI_Group_incl(world, 3, (int[]){2, 4, 3}, &b);
    MPI_Group_translate_ranks(a, 4, (int[]){0, 1, MPI_PROC_NULL, 2}, b, ranks);
    CHECK_ARRAY(ranks, 2, MPI_UNDEFINED, MPI_PROC_NULL, 0);
    CHECK_EQ(compare(a, b), MPI_UNEQUAL);

    MPI_Group_union(a, b, &group);
    MPI_Group_union(b, a, &other);
    CHECK_EQ(compare(group, other), MPI_SIMILAR);
    MPI_Group_free(&other);
    CHECK_MEMBERS(3, 0, 2, 4);
    MPI_Group_intersection(a, b, &group);
    CHECK_MEMBERS(3, 2);
    MPI_Group_difference(world, a, &group);
    CHECK_MEMBERS(1, 4);
    MPI_Group_union(MPI_GROUP_EMPTY, a, &group);
    CHECK_EQ(compare(group, a), MPI_IDENT);
    CHECK_MEMBERS(3, 0, 2);
    MPI_Group_difference(a, world, &group);
    CHECK_EQ(compare(group, MPI_GROUP_EMPTY), MPI_IDENT);
    MPI_Group_free(&a);
    MPI_Group_free(&b);
}

static void bad_arguments(void) {
    int value;
    CHECK_ERROR(MPI_Group_size(MPI_GROUP_NULL, &value), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Group_rank(MPI_GROUP_NULL, &value), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Group_compare(world, MPI_GROUP_NULL, &value), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Group_union(world, MPI_GROUP_NULL, &group), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Group_intersection(MPI_GROUP_NULL, world, &group), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Group_difference(world, MPI_GROUP_NULL, &group), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Group_translate_ranks(world, 1, (int[]){5}, world, &value), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_excl(world, 1, (int[]){5}, &group), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{0, 4, 0}}, &group), MPI_ERR_ARG);
#ifdef UNDERWAY // MPICH 4.0 does not look for repeats.
    CHECK_ERROR(MPI_Group_incl(world, 2, (int[]){1, 1}, &group), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Group_range_excl(world, 2, (int[][3]){{0, 4, 2}, {2, 3, 1}}, &group));
#endif
    group = MPI_GROUP_NULL;
    CHECK_ERROR(MPI_Group_free(&group), MPI_ERR_GROUP);
}

int main(void) {
    start();
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    subsets();
    set_operations();
    WITH_ERRORS_RETURNED bad_arguments();
    MPI_Group_free(&world);
    return finish();
}
