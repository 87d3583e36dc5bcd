// Every way to make a communicator gives the right members in the right order, and a context of its own.
// ranks: 4
#include "chapter.h"

#define WORLD MPI_COMM_WORLD
#define RANKS(...) LENGTH(((int[]){__VA_ARGS__})), (int[]){__VA_ARGS__}

static MPI_Comm comm;

static MPI_Group group_of(int count, const int *ranks) {
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, ranks, &group);
    MPI_Group_free(&world);
    return group;
}

static void check_group(MPI_Group group, int count, const int *ranks) {
    MPI_Group expected = group_of(count, ranks);
    int result;
    MPI_Group_compare(group, expected, &result);
    CHECK_EQ(result, MPI_IDENT);
    MPI_Group_free(&expected);
    MPI_Group_free(&group);
}

// `comm` talks to these ranks of the world, which for an intercommunicator are the remote ones. It is then freed.
static void check_peers(int is_inter, int count, const int *ranks) {
    MPI_Group group;
    int flag, peers, heard[MAX_RANKS];
    MPI_Comm_test_inter(comm, &flag);
    CHECK_EQ(flag, is_inter);
    (is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);
    CHECK_EQ(peers, count);
    if (!is_inter) CHECK_EQ(ranks[rank_in(comm)], rank);
    MPI_Allgather(&rank, 1, MPI_INT, heard, 1, MPI_INT, comm);
    for (int i = 0; i < count; i++) CHECK_EQ(heard[i], ranks[i]);
    (is_inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &group);
    MPI_Comm_free(&comm);
    CHECK_EQ(comm, MPI_COMM_NULL);
    check_group(group, count, ranks);
}

static int compare(MPI_Comm a, MPI_Comm b) {
    int result;
    MPI_Comm_compare(a, b, &result);
    return result;
}

static void duplicates(void) {
    MPI_Comm copies[5] = {reversed_world()};
    MPI_Request requests[5];
    MPI_Comm_idup(copies[0], &copies[1], &requests[0]);
    MPI_Comm_idup_with_info(copies[0], MPI_INFO_NULL, &copies[2], &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_dup(copies[1], &copies[3]);
    MPI_Comm_dup_with_info(copies[0], MPI_INFO_NULL, &copies[4]);

    int numbers[] = {0, 1, 2, 3, 4}, number;
    for (int i = 0; i < 5; i++) MPI_Isend(&numbers[i], 1, MPI_INT, size - 1 - right(), 0, copies[i], &requests[i]);
    for (int i = 4; i >= 0; i--) {
        MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copies[i], MPI_STATUS_IGNORE);
        CHECK_EQ(number, i);
        CHECK_EQ(compare(copies[0], copies[i]), i ? MPI_CONGRUENT : MPI_IDENT);
    }
    MPI_Waitall(5, requests, MPI_STATUSES_IGNORE);
    CHECK_EQ(compare(copies[0], WORLD), MPI_SIMILAR);
    CHECK_EQ(compare(copies[0], MPI_COMM_SELF), MPI_UNEQUAL);
    for (int i = 0; i < 5; i++) comm = copies[i], check_peers(0, RANKS(3, 2, 1, 0));
}

static void from_groups(void) {
    // Disjoint groups may be made in one call.
    MPI_Group group = rank % 2 ? group_of(RANKS(3, 1)) : group_of(RANKS(0));
    MPI_Comm_create(WORLD, group, &comm);
    MPI_Group_free(&group);
    if (rank % 2) check_peers(0, RANKS(3, 1));
    else if (rank == 0) check_peers(0, RANKS(0));
    else CHECK_EQ(comm, MPI_COMM_NULL);

    // Only the members take part in these.
    if (rank == 1) {
        MPI_Comm_create_group(WORLD, MPI_GROUP_EMPTY, 5, &comm);
        CHECK_EQ(comm, MPI_COMM_NULL);
        return;
    }
    group = group_of(RANKS(2, 0, 3));
    MPI_Comm_create_group(WORLD, group, 5, &comm);
    check_peers(0, RANKS(2, 0, 3));
#if HAS_MPI_4_1 // MPICH 4.0 needs a session for it.
    MPI_Errhandler handler;
    MPI_Comm_create_from_group(group, "three", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Comm_get_errhandler(comm, &handler);
    CHECK_EQ(handler, MPI_ERRORS_RETURN);
    check_peers(0, RANKS(2, 0, 3));
#endif
    MPI_Group_free(&group);
}

static void splits(void) {
    // Equal keys keep their order.
    MPI_Comm_split(WORLD, rank == 1 ? MPI_UNDEFINED : 1000000, rank == 3 ? -5 : 0, &comm);
    if (rank == 1) CHECK_EQ(comm, MPI_COMM_NULL);
    else check_peers(0, RANKS(3, 0, 2));

    // Which ranks share a node depends on the settings.
    MPI_Comm_split_type(WORLD, rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, -rank, MPI_INFO_NULL, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, rank == 0);
    if (rank == 0) return;
    int members[MAX_RANKS], count = size_of(comm);
    MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, comm);
    for (int i = 0; i < count; i++) CHECK(members[i] > (i + 1 < count ? members[i + 1] : 0));
    check_peers(0, count, members);
}

static void intercommunicators(void) {
    MPI_Comm inter = evens_and_odds();
    MPI_Group group;
    MPI_Status status;
    int odd = rank % 2, first = 1 - odd, heard;
    MPI_Comm_group(inter, &group);
    check_group(group, RANKS(odd, odd + 2));
    MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank / 2, 0, &heard, 1, MPI_INT, MPI_ANY_SOURCE, 0, inter, &status);
    CHECK_EQ(heard, 3 - rank);
    CHECK_STATUS(status, 1 - rank / 2, 0, 1);

    MPI_Comm_dup(inter, &comm);
    CHECK_EQ(compare(inter, comm), MPI_CONGRUENT);
    check_peers(1, RANKS(first, first + 2));
    MPI_Intercomm_merge(inter, !odd, &comm);
    check_peers(0, RANKS(1, 3, 0, 2));

    // A colour that only one side has gives nothing.
    MPI_Comm_split(inter, rank < 2 ? 0 : rank, 0, &comm);
    if (rank < 2) check_peers(1, RANKS(first));
    else CHECK_EQ(comm, MPI_COMM_NULL);

    group = odd ? group_of(RANKS(3, 1)) : group_of(RANKS(2));
    MPI_Comm_create(inter, group, &comm);
    if (odd) check_peers(1, RANKS(2));
    else if (rank == 2) check_peers(1, RANKS(3, 1));
    else CHECK_EQ(comm, MPI_COMM_NULL);
#if HAS_MPI_4_1
    if (rank != 0) {
        MPI_Group remote = odd ? group_of(RANKS(2)) : group_of(RANKS(3, 1));
        MPI_Intercomm_create_from_groups(group, odd, remote, !odd, "both", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
        if (odd) check_peers(1, RANKS(2));
        else check_peers(1, RANKS(3, 1));
        MPI_Group_free(&remote);
    }
#endif
    MPI_Group_free(&group);
    MPI_Comm_disconnect(&inter);
    CHECK_EQ(inter, MPI_COMM_NULL);
    MPI_Comm_get_parent(&comm);
    CHECK_EQ(comm, MPI_COMM_NULL);
}

static void check_hint(MPI_Comm of, const char *expected) {
    MPI_Info info;
    char value[8];
    int found, length = sizeof value;
    MPI_Comm_get_info(of, &info);
    MPI_Info_get_string(info, "mpi_assert_no_any_tag", &length, value, &found);
    CHECK_TEXT(found ? value : "false", expected);
    MPI_Info_free(&info);
}

static void hints(void) {
    MPI_Info info;
    MPI_Comm copy;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Comm_dup_with_info(MPI_COMM_SELF, info, &comm);
    check_hint(comm, "true");
    MPI_Comm_dup_with_info(comm, MPI_INFO_NULL, &copy);
    check_hint(copy, "false");
    MPI_Comm_set_info(copy, info);
    MPI_Info_free(&info);
    check_hint(copy, "true");
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
}

static void a_freed_communicator_serves_its_requests(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int heard;
    comm = reversed_world();
    MPI_Irecv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[0]);
    MPI_Issend(&rank, 1, MPI_INT, size - 1 - right(), 1, comm, &requests[1]);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Waitall(2, requests, statuses);
    CHECK_STATUS(statuses[0], size - 1 - left(), 1, 1);
    CHECK_EQ(heard, left());
    MPI_Comm_free(&comm);
}

static void bad_arguments(void) {
    MPI_Group group;
    MPI_Info info;
    MPI_Request request;
    int value;
    CHECK_ERROR(MPI_Comm_rank(MPI_COMM_NULL, &value), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_size(WORLD, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Comm_group(MPI_COMM_NULL, &group), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_test_inter(MPI_COMM_NULL, &value), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_compare(WORLD, MPI_COMM_NULL, &value), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_dup(MPI_COMM_NULL, &comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_idup(MPI_COMM_NULL, &comm, &request), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_create(WORLD, MPI_GROUP_NULL, &comm), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Comm_create_group(WORLD, MPI_GROUP_EMPTY, MPI_ANY_TAG, &comm), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Comm_split(MPI_COMM_NULL, 0, 0, &comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Intercomm_create(MPI_COMM_SELF, 1, WORLD, 0, 0, &comm), MPI_ERR_RANK);
#ifdef UNDERWAY // MPICH 4.0 does not check these.
    CHECK_ERROR(MPI_Comm_remote_size(WORLD, &value), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_remote_group(WORLD, &group), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Intercomm_merge(WORLD, 0, &comm), MPI_ERR_COMM);
#endif
    CHECK_ERROR(MPI_Comm_get_info(MPI_COMM_NULL, &info), MPI_ERR_COMM);
    comm = WORLD;
    CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_COMM);
    CHECK_EQ(comm, WORLD);
}

int main(void) {
    start();
    duplicates();
    from_groups();
    splits();
    intercommunicators();
    hints();
    a_freed_communicator_serves_its_requests();
    WITH_ERRORS_RETURNED bad_arguments();
    return finish();
}
