// What each reduction operation computes, and what a user's function is given.
// ranks: 1
// once: it sends nothing
#include "chapter.h"
#include <complex.h>

// `a op b` is `expected`, in both elements of an array of this C type.
#define CHECK_OP(op, datatype, type, a, b, expected) \
    do { \
        type in[] = {a, a}, inout[] = {b, b, b}; \
        C(MPI_Reduce_local)(in, inout, 2, datatype, op); \
        CHECK(inout[0] == (expected) && inout[1] == (expected) && inout[2] == (b) && in[0] == (a)); \
    } while (0)

#define CHECK_ARITHMETIC(datatype, type) \
    CHECK_OP(MPI_SUM, datatype, type, 12, 10, 22); \
    CHECK_OP(MPI_PROD, datatype, type, 12, 10, 120); \
    CHECK_OP(MPI_MIN, datatype, type, 10, 12, 10); \
    CHECK_OP(MPI_MAX, datatype, type, 12, 10, 12)

#define CHECK_INTEGER(datatype, type) \
    CHECK_ARITHMETIC(datatype, type); \
    CHECK_OP(MPI_BAND, datatype, type, 12, 10, 8); \
    CHECK_OP(MPI_BOR, datatype, type, 12, 10, 14); \
    CHECK_OP(MPI_BXOR, datatype, type, 12, 10, 6); \
    CHECK_OP(MPI_LAND, datatype, type, 4, 2, 1); \
    CHECK_OP(MPI_LOR, datatype, type, 4, 0, 1); \
    CHECK_OP(MPI_LXOR, datatype, type, 4, 2, 0)

static void predefined(void) {
    CHECK_INTEGER(MPI_SIGNED_CHAR, signed char);
    CHECK_INTEGER(MPI_UNSIGNED_SHORT, unsigned short);
    CHECK_INTEGER(MPI_INT, int);
    CHECK_INTEGER(MPI_UINT64_T, uint64_t);
    CHECK_ARITHMETIC(MPI_AINT, MPI_Aint);
    CHECK_ARITHMETIC(MPI_FLOAT, float);
    CHECK_ARITHMETIC(MPI_DOUBLE, double);
    CHECK_ARITHMETIC(MPI_LONG_DOUBLE, long double);
    CHECK_OP(MPI_MIN, MPI_SHORT, short, -1, 1, -1);
    CHECK_OP(MPI_BXOR, MPI_BYTE, unsigned char, 0xf0, 0xff, 0x0f);
    CHECK_OP(MPI_LXOR, MPI_C_BOOL, _Bool, 1, 0, 1);
    CHECK_OP(MPI_SUM, MPI_C_FLOAT_COMPLEX, float complex, 1 + 2 * I, 3 + 4 * I, 4 + 6 * I);
    CHECK_OP(MPI_PROD, MPI_C_DOUBLE_COMPLEX, double complex, 1 + 2 * I, 3 + 4 * I, -5 + 10 * I);
#if HAS_MPI_4_1 // MPICH 4.0 compares these as signed.
    CHECK_OP(MPI_MAX, MPI_UNSIGNED, unsigned, 0x80000000u, 1, 0x80000000u);
#endif
}

// Of equal values, the lower index wins.
static void locations(void) {
    const struct { double value; int index; } in[] = {{1, 7}, {3, 7}, {2, 7}, {2, 3}};
    struct { double value; int index; } low[] = {{2, 5}, {2, 5}, {2, 5}, {2, 5}}, high[4];
    memcpy(high, low, sizeof low);
    C(MPI_Reduce_local)(in, low, 4, MPI_DOUBLE_INT, MPI_MINLOC);
    C(MPI_Reduce_local)(in, high, 4, MPI_DOUBLE_INT, MPI_MAXLOC);
    CHECK_ARRAY(((int[]){low[0].index, low[1].index, low[2].index, low[3].index}), 7, 5, 5, 3);
    CHECK_ARRAY(((int[]){high[0].index, high[1].index, high[2].index, high[3].index}), 5, 7, 5, 3);
    CHECK(low[0].value == 1 && high[1].value == 3);
}

static MPI_Datatype spaced;

// It sees the user's own type and layout, and may call MPI.
static void subtract(void *in, void *inout, Count *count, MPI_Datatype *type) {
    MPI_Aint lb, extent;
    CHECK_EQ(*type, spaced);
    MPI_Type_get_extent(*type, &lb, &extent);
    for (Count i = 0, step = extent / sizeof(int); i < *count; i++)
        ((int *)inout)[i * step] = ((int *)in)[i * step] - ((int *)inout)[i * step];
}

static void defined_by_the_user(void) {
    MPI_Op op;
    int commutes, inout[] = {1, 2, 3, 4};
    for (int claim = 0; claim < 2; claim++) {
        C(MPI_Op_create)(subtract, claim, &op);
        MPI_Op_commutative(op, &commutes);
        CHECK_EQ(commutes, claim);
        if (!claim) C(MPI_Reduce_local)((int[]){10, 20, 30, 40}, inout, 2, spaced, op);
        MPI_Op_free(&op);
        CHECK_EQ(op, MPI_OP_NULL);
    }
    CHECK_ARRAY(inout, 9, 2, 27, 4);
    MPI_Op_commutative(MPI_SUM, &commutes);
    CHECK(commutes);

    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Op_commutative(op, &commutes), MPI_ERR_OP);
        CHECK_ERROR(MPI_Op_free(&op), MPI_ERR_OP);
        op = MPI_SUM;
        CHECK_ERROR(MPI_Op_free(&op), MPI_ERR_OP);
        CHECK_ERROR(C(MPI_Reduce_local)(inout, inout + 1, 1, MPI_FLOAT, MPI_BOR), MPI_ERR_OP);
        CHECK_ERROR(C(MPI_Reduce_local)(MPI_IN_PLACE, inout, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    }
}

#if HAS_MPI_4_1
static void add_scaled(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *factor) {
    CHECK_EQ(type, MPI_INT);
    for (MPI_Count i = 0; i < count; i++) ((int *)inout)[i] += *(int *)factor * ((int *)in)[i];
}

static void forget(void *factor) { *(int *)factor = 0; }

static void with_a_state(void) {
    MPI_Op op;
    int factor = 10, inout[] = {1, 2};
    MPIX_Op_create_x(add_scaled, forget, 0, &factor, &op);
    C(MPI_Reduce_local)((int[]){3, 4}, inout, 2, MPI_INT, op);
    CHECK_ARRAY(inout, 31, 42);
    CHECK_EQ(factor, 10);
    MPI_Op_free(&op);
    CHECK_EQ(factor, 0);
}
#endif

int main(void) {
    start();
    spaced = spaced_int();
    predefined();
    locations();
    defined_by_the_user();
#if HAS_MPI_4_1
    with_a_state();
#endif
    MPI_Type_free(&spaced);
    return finish();
}
