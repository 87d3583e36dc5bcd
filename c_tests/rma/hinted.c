// On windows whose hints ask for the NIC's atomics, no update is lost, whatever its type, and arrays stay right.
// With ATOMICS set, that is the path that they must take.
// ranks: 4
// variant: MPIR_CVAR_RMA_LISTED_RANKS=0
#include "check.h"

enum { ROUNDS = 20, MANY = 150 };

struct part {
    long counter, swapped, longs[MANY];
    double doubles[MANY];
    int ints[MANY];
    unsigned char flags[8];
    long double wide;
};

#define AT(field) 0, offsetof(struct part, field)

static MPI_Info hints(const char *key, const char *operations) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, "true");
    if (operations) MPI_Info_set(info, "which_accumulate_ops", operations);
    return info;
}

static void check_path(MPI_Win win, const char *expected) {
    char path[MPI_MAX_INFO_VAL + 1] = "";
    int room = sizeof path, found;
    MPI_Info info;
    if (!getenv("ATOMICS")) return;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, "underway_atomics", &room, path, &found);
    if (strcmp(path, expected)) FAIL("the path is %s, not %s", path, expected);
    MPI_Info_free(&info);
}

static void update_singles(MPI_Win win) {
    long one = 1, old, last = -1, seen = 0, next;
    unsigned char bit = 1 << rank;
    long double half = 0.5;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Fetch_and_op(&one, &old, MPI_LONG, AT(counter), MPI_SUM, win);
        MPI_Win_flush(0, win);
        CHECK(old > last);
        last = old;
        do {
            old = seen, next = old + 1;
            MPI_Compare_and_swap(&next, &old, &seen, MPI_LONG, AT(swapped), win);
            MPI_Win_flush(0, win);
        } while (seen != old);
        MPI_Accumulate(&half, 1, MPI_LONG_DOUBLE, AT(wide), 1, MPI_LONG_DOUBLE, MPI_SUM, win);
    }
    MPI_Accumulate(&bit, 1, MPI_BYTE, AT(flags[3]), 1, MPI_BYTE, MPI_BOR, win);
    MPI_Win_flush(0, win);
}

static void update_arrays(MPI_Win win) {
    struct part mine, old;
    MPI_Datatype odd;
    MPI_Type_vector(3, 1, 2, MPI_INT, &odd);
    MPI_Type_commit(&odd);
    for (int at = 0; at < MANY; at++) mine.longs[at] = mine.doubles[at] = mine.ints[at] = at + 1;
    MPI_Get_accumulate(mine.longs, MANY, MPI_LONG, old.longs, MANY, MPI_LONG, AT(longs), MANY, MPI_LONG, MPI_SUM, win);
    MPI_Accumulate(mine.doubles, MANY, MPI_DOUBLE, AT(doubles), MANY, MPI_DOUBLE, MPI_SUM, win);
    MPI_Accumulate(mine.ints + 7, MANY - 8, MPI_INT, AT(ints[7]), MANY - 8, MPI_INT, MPI_SUM, win);
    MPI_Get_accumulate(mine.ints, 3, MPI_INT, old.ints, 3, MPI_INT, AT(ints[1]), 1, odd, MPI_SUM, win);
    MPI_Win_flush(0, win);
    for (int at = 0; at < MANY; at++) CHECK(old.longs[at] % (at + 1) == 0 && old.longs[at] < size * (at + 1));
    for (int at = 0; at < 3; at++) CHECK(old.ints[at] % (at + 1) == 0 && old.ints[at] < size * (at + 1));
    MPI_Type_free(&odd);
}

static void check_totals(const struct part *all) {
    CHECK(all->counter == size * ROUNDS && all->swapped == size * ROUNDS && all->wide == size * ROUNDS / 2);
    for (int at = 0; at < 8; at++) CHECK_EQ(all->flags[at], at == 3 ? (1 << size) - 1 : 0);
    for (int at = 0; at < MANY; at++) {
        CHECK(all->longs[at] == size * (at + 1) && all->doubles[at] == size * (at + 1));
        CHECK_EQ(all->ints[at], size * (at < 7 ? at % 2 * (at + 1) / 2 : at < MANY - 1 ? at + 1 : 0));
    }
}

static void contend(MPI_Info info, int has_arrays) {
    struct part *own, copy;
    MPI_Win win;
    MPI_Win_allocate(sizeof *own, 1, info, MPI_COMM_WORLD, &own, &win);
    check_path(win, getenv("ATOMICS"));
    memset(own, 0, sizeof *own);
    MPI_Win_lock_all(0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    update_singles(win);
    if (has_arrays) update_arrays(win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Get(&copy, sizeof copy, MPI_BYTE, 0, 0, sizeof copy, MPI_BYTE, win);
    MPI_Win_unlock_all(win);
    CHECK_EQ(copy.counter, size * ROUNDS);
    if (has_arrays) check_totals(&copy);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

static void stays_in_software(MPI_Info info, int offset) {
    static long memory[2];
    MPI_Win win;
    MPI_Win_create((char *)memory + offset, 8, 1, info, MPI_COMM_WORLD, &win);
    check_path(win, "software");
    MPI_Win_free(&win);
    if (info != MPI_INFO_NULL) MPI_Info_free(&info);
}

int main(void) {
    start();
    contend(hints("acc_single_intrinsic", NULL), 0);
#ifdef UNDERWAY // It uses more operations than the hint names, which only we promise to get right.
    contend(hints("disable_shm_accumulate", "sum, cswap,no_op"), 1);
#else
    contend(hints("same_disp_unit", NULL), 1);
#endif
    stays_in_software(MPI_INFO_NULL, 0);
    stays_in_software(hints("disable_shm_accumulate", NULL), 0);
    stays_in_software(hints("disable_shm_accumulate", "sum,prod"), 0);
    stays_in_software(hints("acc_single_intrinsic", NULL), rank ? 0 : 4);
    stays_in_software(hints(rank ? "acc_single_intrinsic" : "same_disp_unit", NULL), 0);
    return finish();
}
