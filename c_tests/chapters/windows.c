// The three ways to synchronize a window, dynamic windows, and what a window tells of itself.
// ranks: 1 3
#include "chapter.h"

static MPI_Win win;
static int *memory;

static MPI_Group group_of(int member) {
    MPI_Group all, one;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

static void fences(void) {
    int in;
    memory[0] = -1, memory[1] = 100 + rank;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(&rank, 1, MPI_INT, right(), 0, 1, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT, win);
    CHECK_EQ(memory[0], left());
    MPI_Get(&in, 1, MPI_INT, left(), 1, 1, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_EQ(in, 100 + left());
}

static void post_and_start(void) {
    MPI_Group origin = group_of(left()), target = group_of(right());
    int ended;
    for (int round = 0; round < 2; round++) {
        int value = 10 * round + rank, assertion = round ? MPI_MODE_NOCHECK : 0;
        MPI_Win_post(origin, assertion, win);
        MPI_Win_test(win, &ended);
        CHECK(!ended);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_start(target, assertion, win);
        MPI_Put(&value, 1, MPI_INT, right(), 0, 1, MPI_INT, win);
        MPI_Win_complete(win);
        if (round) MPI_Win_wait(win);
        else while (!ended) MPI_Win_test(win, &ended);
        CHECK_EQ(memory[0], 10 * round + left());
    }
    MPI_Group_free(&origin);
    MPI_Group_free(&target);

    MPI_Win_post(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
}

// Exclusive locks make a read and a write one step, and shared ones are held together.
static void locks(void) {
    enum { ROUNDS = 3 };
    int value;
    memory[0] = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_flush(0, win);
        value++;
        MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    MPI_Win_flush_local(0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(value, ROUNDS * size);
    MPI_Win_unlock(0, win);
}

static void calls_in_the_wrong_epoch(void) {
    int flag;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Put(&rank, 1, MPI_INT, right(), 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_flush(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_flush_local(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_flush_all(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_flush_local_all(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_test(win, &flag), MPI_ERR_RMA_SYNC);
#ifdef UNDERWAY // MPICH 4.0 gives another class, or calls another handler.
    CHECK_ERROR(MPI_Win_lock(-1, 0, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_ERROR(MPI_Win_post(MPI_GROUP_NULL, 0, win), MPI_ERR_GROUP);
#endif
    CHECK_ERROR(MPI_Win_attach(win, &flag, sizeof flag), MPI_ERR_RMA_FLAVOR);

    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    CHECK_ERROR(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    CHECK_EQ(MPI_Win_unlock_all(win), MPI_SUCCESS);
}

static void check_hint(const char *key, const char *expected) {
    MPI_Info info;
    char value[32];
    int found, length = sizeof value;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &length, value, &found);
    CHECK(found);
    CHECK_TEXT(value, expected);
    MPI_Info_free(&info);
}

static void hints(void) {
    MPI_Info info;
    check_hint("no_locks", "false");
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    check_hint("accumulate_ordering", "none");
    check_hint("no_locks", "false");
}

// Displacements are addresses, and regions come and go while the window lives.
static void dynamic(void) {
    static int regions[2][64];
    MPI_Aint address;
    void *base;
    int found;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_get_attr(win, MPI_WIN_BASE, &base, &found);
    CHECK(found && base == MPI_BOTTOM);
    for (int i = 0; i < 2; i++) {
        MPI_Win_attach(win, regions[i], sizeof regions[i]);
        MPI_Get_address(regions[i], &address);
        MPI_Sendrecv_replace(&address, 1, MPI_AINT, left(), 0, right(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Win_fence(0, win);
        MPI_Put((int[]){rank, 5}, 2, MPI_INT, right(), MPI_Aint_add(address, sizeof(int)), 2, MPI_INT, win);
        MPI_Win_fence(0, win);
        MPI_Win_detach(win, regions[i]);
        CHECK_ARRAY(regions[i], 0, left(), 5, 0);
    }
    MPI_Win_free(&win);
}

int main(void) {
    start();
    MPI_Win_allocate(4 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    fences();
    post_and_start();
    locks();
    calls_in_the_wrong_epoch();
    hints();
    MPI_Win_free(&win);
    dynamic();
    return finish();
}
