// Each constructor gives the type map and the bounds that the standard defines, and can be decoded again.
// ranks: 1
// once: it sends only to itself
#include "chapter.h"
#include <stddef.h>

#define COUNTS(...) ((Count[]){__VA_ARGS__})
#define BYTES(...) ((Bytes[]){__VA_ARGS__})
#define INTS(...) ((int[]){__VA_ARGS__})

enum { INT = sizeof(int), ORIGIN = 16 };

static MPI_Datatype type;

#define CHECK_BOUNDS(lb, extent, true_lb, true_extent) \
    do { \
        Bytes bounds[4]; \
        C(MPI_Type_get_extent)(type, &bounds[0], &bounds[1]); \
        C(MPI_Type_get_true_extent)(type, &bounds[2], &bounds[3]); \
        CHECK_ARRAY(bounds, lb, extent, true_lb, true_extent); \
    } while (0)

// So many items of `type` select these ints of an array, in this order.
#define CHECK_MAP(items, ...) \
    do { \
        int selected[64]; \
        CHECK_EQ(select_ints(items, selected), LENGTH(INTS(__VA_ARGS__))); \
        CHECK_ARRAY(selected, __VA_ARGS__); \
    } while (0)

static int select_ints(int items, int *selected) {
    int array[128], scattered[128], touched = 0;
    Count bytes;
    MPI_Status status;
    for (int i = 0; i < LENGTH(array); i++) array[i] = i - ORIGIN, scattered[i] = 999;
    MPI_Type_commit(&type);
    MPI_Sendrecv(array + ORIGIN, items, type, 0, 0, selected, 64, MPI_INT, 0, 0, MPI_COMM_SELF, &status);
    int ints = count_of(&status, MPI_INT);
    C(MPI_Type_size)(type, &bytes);
    CHECK_EQ(bytes * items, ints * INT);
    // A receive writes to the same places, and to no other.
    MPI_Sendrecv(selected, ints, MPI_INT, 0, 0, scattered + ORIGIN, items, type, 0, 0, MPI_COMM_SELF, &status);
    for (int i = 0; i < LENGTH(array); i++) {
        CHECK(scattered[i] == array[i] || scattered[i] == 999);
        touched += scattered[i] != 999;
    }
    CHECK_EQ(touched, ints);
    return ints;
}

// Decoding `type` gives this combiner, and these numbers: the integers, the addresses, and then the large counts.
#define CHECK_RECIPE(expected, ...) \
    do { \
        long numbers[32]; \
        int combiner; \
        CHECK_EQ(decode(&combiner, numbers), LENGTH(((long[]){__VA_ARGS__}))); \
        CHECK_EQ(combiner, expected); \
        CHECK_ARRAY(numbers, __VA_ARGS__); \
        MPI_Type_free(&type); \
        CHECK_EQ(type, MPI_DATATYPE_NULL); \
    } while (0)

static int decode(int *combiner, long *numbers) {
    Count integers, addresses, larges = 0, types;
    int integer[32], length = 0;
    MPI_Aint address[32];
    MPI_Count large[32];
    MPI_Datatype inner[32];
#ifdef LARGE_COUNTS
    MPI_Type_get_envelope_c(type, &integers, &addresses, &larges, &types, combiner);
    MPI_Type_get_contents_c(type, integers, addresses, larges, types, integer, address, large, inner);
    CHECK(addresses == 0 && larges > 0);
#else
    MPI_Type_get_envelope(type, &integers, &addresses, &types, combiner);
    MPI_Type_get_contents(type, integers, addresses, types, integer, address, inner);
#endif
    CHECK(types >= 1);
    CHECK_EQ(inner[0], MPI_INT);
    for (int i = 0; i < integers; i++) numbers[length++] = integer[i];
    for (int i = 0; i < addresses; i++) numbers[length++] = address[i];
    for (int i = 0; i < larges; i++) numbers[length++] = large[i];
    return length;
}

static void regular(void) {
    C(MPI_Type_contiguous)(3, MPI_INT, &type);
    CHECK_BOUNDS(0, 3 * INT, 0, 3 * INT);
    CHECK_MAP(2, 0, 1, 2, 3, 4, 5);
    CHECK_RECIPE(MPI_COMBINER_CONTIGUOUS, 3);

    C(MPI_Type_vector)(2, 2, 3, MPI_INT, &type);
    CHECK_BOUNDS(0, 5 * INT, 0, 5 * INT);
    CHECK_MAP(2, 0, 1, 3, 4, 5, 6, 8, 9);
    CHECK_RECIPE(MPI_COMBINER_VECTOR, 2, 2, 3);

    C(MPI_Type_create_hvector)(3, 1, -2 * INT, MPI_INT, &type);
    CHECK_BOUNDS(-4 * INT, 5 * INT, -4 * INT, 5 * INT);
    CHECK_MAP(2, 0, -2, -4, 5, 3, 1);
    CHECK_RECIPE(MPI_COMBINER_HVECTOR, 3, 1, -2 * INT);

    C(MPI_Type_create_resized)(MPI_INT, -INT, 3 * INT, &type);
    CHECK_BOUNDS(-INT, 3 * INT, 0, INT);
    CHECK_MAP(3, 0, 3, 6);
    CHECK_RECIPE(MPI_COMBINER_RESIZED, -INT, 3 * INT);
}

static void indexed(void) {
    // An empty block does not move the bounds.
    C(MPI_Type_indexed)(3, COUNTS(2, 0, 1), COUNTS(4, 50, 1), MPI_INT, &type);
    CHECK_BOUNDS(INT, 5 * INT, INT, 5 * INT);
    CHECK_MAP(2, 4, 5, 1, 9, 10, 6);
    CHECK_RECIPE(MPI_COMBINER_INDEXED, 3, 2, 0, 1, 4, 50, 1);

    C(MPI_Type_create_hindexed)(2, COUNTS(1, 2), BYTES(3 * INT, -INT), MPI_INT, &type);
    CHECK_BOUNDS(-INT, 5 * INT, -INT, 5 * INT);
    CHECK_MAP(1, 3, -1, 0);
    CHECK_RECIPE(MPI_COMBINER_HINDEXED, 2, 1, 2, 3 * INT, -INT);

    C(MPI_Type_create_indexed_block)(3, 2, COUNTS(6, 0, 3), MPI_INT, &type);
    CHECK_BOUNDS(0, 8 * INT, 0, 8 * INT);
    CHECK_MAP(1, 6, 7, 0, 1, 3, 4);
    CHECK_RECIPE(MPI_COMBINER_INDEXED_BLOCK, 3, 2, 6, 0, 3);

    C(MPI_Type_create_hindexed_block)(2, 1, BYTES(2 * INT, 5 * INT), MPI_INT, &type);
    CHECK_BOUNDS(2 * INT, 4 * INT, 2 * INT, 4 * INT);
    CHECK_MAP(2, 2, 5, 6, 9);
    CHECK_RECIPE(MPI_COMBINER_HINDEXED_BLOCK, 2, 1, 2 * INT, 5 * INT);
}

static void structures(void) {
    // The inner type may be freed at once. Its bounds were set, so they alone count.
    MPI_Datatype spaced = spaced_int();
    C(MPI_Type_create_struct)(2, COUNTS(1, 2), BYTES(4 * INT, 0), (MPI_Datatype[]){MPI_INT, spaced}, &type);
    MPI_Type_free(&spaced);
    CHECK_MAP(1, 4, 0, 2);
    CHECK_RECIPE(MPI_COMBINER_STRUCT, 2, 1, 2, 4 * INT, 0);

    // The extent is padded as the compiler pads.
    struct record { double real; char letter; };
    C(MPI_Type_create_struct)(2, COUNTS(1, 1), BYTES(0, offsetof(struct record, letter)),
                              (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &type);
    CHECK_BOUNDS(0, sizeof(struct record), 0, 9);
    MPI_Type_free(&type);

    // Absolute addresses go with MPI_BOTTOM.
    static int apart = 7;
    int nearby[] = {8, 9}, in[2];
    MPI_Aint first, second;
    MPI_Get_address(&apart, &first);
    MPI_Get_address(nearby, &second);
    CHECK_EQ(MPI_Aint_diff(MPI_Aint_add(second, INT), second), INT);
    C(MPI_Type_create_hindexed_block)(2, 1, BYTES(first, MPI_Aint_add(second, INT)), MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(MPI_BOTTOM, 1, type, 0, 0, in, 2, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK_ARRAY(in, 7, 9);
    MPI_Type_free(&type);
}

static void arrays(void) {
    enum { BLOCK = MPI_DISTRIBUTE_BLOCK, CYCLIC = MPI_DISTRIBUTE_CYCLIC, DEFAULT = MPI_DISTRIBUTE_DFLT_DARG };
    C(MPI_Type_create_subarray)(2, COUNTS(3, 4), COUNTS(2, 2), COUNTS(1, 2), MPI_ORDER_C, MPI_INT, &type);
    CHECK_BOUNDS(0, 12 * INT, 6 * INT, 6 * INT);
    CHECK_MAP(2, 6, 7, 10, 11, 18, 19, 22, 23);
#ifdef LARGE_COUNTS
    CHECK_RECIPE(MPI_COMBINER_SUBARRAY, 2, MPI_ORDER_C, 3, 4, 2, 2, 1, 2);
#else
    CHECK_RECIPE(MPI_COMBINER_SUBARRAY, 2, 3, 4, 2, 2, 1, 2, MPI_ORDER_C);
#endif
    C(MPI_Type_create_subarray)(2, COUNTS(3, 4), COUNTS(2, 2), COUNTS(1, 2), MPI_ORDER_FORTRAN, MPI_INT, &type);
    CHECK_MAP(1, 7, 8, 10, 11);
    MPI_Type_free(&type);

    // Rank 2 of a 2 by 2 grid has the last row of three, and every other pair of five columns.
    C(MPI_Type_create_darray)(4, 2, 2, COUNTS(3, 5), INTS(BLOCK, CYCLIC), INTS(DEFAULT, 2), INTS(2, 2), MPI_ORDER_C,
                              MPI_INT, &type);
    CHECK_BOUNDS(0, 15 * INT, 10 * INT, 5 * INT);
    CHECK_MAP(1, 10, 11, 14);
#ifdef LARGE_COUNTS
    CHECK_RECIPE(MPI_COMBINER_DARRAY, 4, 2, 2, BLOCK, CYCLIC, DEFAULT, 2, 2, 2, MPI_ORDER_C, 3, 5);
#else
    CHECK_RECIPE(MPI_COMBINER_DARRAY, 4, 2, 2, 3, 5, BLOCK, CYCLIC, DEFAULT, 2, 2, 2, MPI_ORDER_C);
#endif
    C(MPI_Type_create_darray)(2, 1, 2, COUNTS(2, 4), INTS(MPI_DISTRIBUTE_NONE, CYCLIC), INTS(DEFAULT, DEFAULT),
                              INTS(1, 2), MPI_ORDER_FORTRAN, MPI_INT, &type);
    CHECK_MAP(1, 2, 3, 6, 7);
    MPI_Type_free(&type);
}

static void bad_arguments(void) {
    Count count;
    Bytes lb, extent;
    CHECK_ERROR(C(MPI_Type_contiguous)(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_ERROR(C(MPI_Type_vector)(1, 1, 1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    CHECK_FAILS(C(MPI_Type_create_hvector)(1, -1, 1, MPI_INT, &type));
    CHECK_FAILS(C(MPI_Type_indexed)(1, COUNTS(-1), COUNTS(0), MPI_INT, &type));
    CHECK_ERROR(C(MPI_Type_create_hindexed)(-1, COUNTS(1), BYTES(0), MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_ERROR(C(MPI_Type_create_indexed_block)(1, 1, NULL, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_FAILS(C(MPI_Type_create_hindexed_block)(1, -1, BYTES(0), MPI_INT, &type));
    CHECK_ERROR(C(MPI_Type_create_struct)(1, COUNTS(1), BYTES(0), (MPI_Datatype[]){MPI_DATATYPE_NULL}, &type),
                MPI_ERR_TYPE);
    CHECK_ERROR(C(MPI_Type_create_resized)(MPI_DATATYPE_NULL, 0, 1, &type), MPI_ERR_TYPE);
#ifdef UNDERWAY // MPICH 4.0 does not check these.
    CHECK_ERROR(C(MPI_Type_create_subarray)(1, COUNTS(4), COUNTS(3), COUNTS(2), MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_ERROR(C(MPI_Type_create_darray)(2, 0, 1, COUNTS(9), INTS(MPI_DISTRIBUTE_BLOCK), INTS(4), INTS(2), MPI_ORDER_C,
                                          MPI_INT, &type), MPI_ERR_ARG);
#endif
    CHECK_ERROR(C(MPI_Type_size)(MPI_DATATYPE_NULL, &count), MPI_ERR_TYPE);
    CHECK_ERROR(C(MPI_Type_get_extent)(MPI_DATATYPE_NULL, &lb, &extent), MPI_ERR_TYPE);
    CHECK_ERROR(C(MPI_Type_get_true_extent)(MPI_DATATYPE_NULL, &lb, &extent), MPI_ERR_TYPE);

    C(MPI_Type_contiguous)(2, MPI_INT, &type);
    CHECK_ERROR(MPI_Send(INTS(1, 2), 1, type, 0, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
    MPI_Type_free(&type);
    CHECK_ERROR(MPI_Type_commit(&type), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE);
    type = MPI_INT;
    CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE);
}

int main(void) {
    start();
    regular();
    indexed();
    structures();
    arrays();
    WITH_ERRORS_RETURNED bad_arguments();
    return finish();
}
