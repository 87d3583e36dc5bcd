// Predefined types, the types that are looked up by a property, and the life of a type's handle.
// ranks: 2
#include "chapter.h"
#include <complex.h>
#include <stdbool.h>
#include <wchar.h>

static MPI_Count size_of_type(MPI_Datatype type) {
    MPI_Count bytes;
    MPI_Type_size_x(type, &bytes);
    return bytes;
}

static int combiner_of(MPI_Datatype type) {
    int integers, addresses, types, combiner;
    MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    return combiner;
}

#define SCALAR(handle, type) {handle, #handle, sizeof(type), sizeof(type)}
#define PAIR(handle, type) {handle, #handle, sizeof(type) + sizeof(int), sizeof(struct { type value; int index; })}

static void predefined(void) {
    const struct {
        MPI_Datatype type;
        const char *name;
        MPI_Count size, extent;
    } types[] = {
        SCALAR(MPI_CHAR, char), SCALAR(MPI_BYTE, char), SCALAR(MPI_WCHAR, wchar_t), SCALAR(MPI_SHORT, short),
        SCALAR(MPI_UNSIGNED, unsigned), SCALAR(MPI_LONG, long), SCALAR(MPI_LONG_LONG_INT, long long),
        SCALAR(MPI_FLOAT, float), SCALAR(MPI_LONG_DOUBLE, long double), SCALAR(MPI_C_BOOL, bool),
        SCALAR(MPI_INT8_T, int8_t), SCALAR(MPI_UINT64_T, uint64_t), SCALAR(MPI_AINT, MPI_Aint),
        SCALAR(MPI_OFFSET, MPI_Offset), SCALAR(MPI_COUNT, MPI_Count), SCALAR(MPI_C_DOUBLE_COMPLEX, double complex),
        SCALAR(MPI_INTEGER, int), PAIR(MPI_2INT, int), PAIR(MPI_SHORT_INT, short), PAIR(MPI_LONG_INT, long),
        PAIR(MPI_FLOAT_INT, float), PAIR(MPI_DOUBLE_INT, double), PAIR(MPI_LONG_DOUBLE_INT, long double),
    };
    for (int i = 0; i < LENGTH(types); i++) {
        char name[MPI_MAX_OBJECT_NAME];
        int length;
        MPI_Count bounds[2];
        MPI_Type_get_name(types[i].type, name, &length);
        CHECK_TEXT(name, types[i].name);
        CHECK_EQ(size_of_type(types[i].type), types[i].size);
        MPI_Type_get_extent_x(types[i].type, &bounds[0], &bounds[1]);
        CHECK_ARRAY(bounds, 0, types[i].extent);
        CHECK_EQ(combiner_of(types[i].type), MPI_COMBINER_NAMED);
    }
}

static void looked_up(void) {
    MPI_Datatype type, again;
    int integers[2];
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
    CHECK_EQ(size_of_type(type), 8);
    double sum;
    MPI_Allreduce(&(double){0.5}, &sum, 1, type, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == 0.5 * size);
    MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 2, &type);
    CHECK_EQ(size_of_type(type), 2);

    MPI_Type_create_f90_integer(9, &type);
    MPI_Type_create_f90_integer(9, &again);
    CHECK_EQ(again, type);
    CHECK_EQ(size_of_type(type), 4);
    CHECK_EQ(combiner_of(type), MPI_COMBINER_F90_INTEGER);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
    CHECK_EQ(size_of_type(type), 8);
    CHECK_EQ(combiner_of(type), MPI_COMBINER_F90_REAL);
    MPI_Type_get_contents(type, 2, 0, 0, integers, NULL, NULL);
    CHECK_ARRAY(integers, 7, MPI_UNDEFINED);
    MPI_Type_create_f90_complex(6, 37, &type);
    CHECK_EQ(size_of_type(type), 8);
    CHECK_EQ(combiner_of(type), MPI_COMBINER_F90_COMPLEX);

#if HAS_MPI_4_1
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    CHECK_EQ(type, MPI_DOUBLE_INT);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_FLOAT, &type);
    CHECK_EQ(type, MPI_DATATYPE_NULL);
#endif
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type), MPI_ERR_ARG);
        CHECK_FAILS(MPI_Type_create_f90_integer(100, &type));
        CHECK_FAILS(MPI_Type_create_f90_real(100, 1, &type));
        CHECK_FAILS(MPI_Type_create_f90_complex(1, 100000, &type));
    }
}

static void sizes_beyond_an_int(void) {
    MPI_Datatype type;
    MPI_Count bounds[2];
    int bytes, unused;
    MPI_Type_vector(1 << 20, 1 << 10, 1 << 11, MPI_INT, &type);
    MPI_Type_size(type, &bytes);
    CHECK_EQ(bytes, MPI_UNDEFINED);
    CHECK_EQ(size_of_type(type), 1LL << 32);
    MPI_Type_get_true_extent_x(type, &bounds[0], &bounds[1]);
    CHECK_ARRAY(bounds, 0, (1LL << 33) - (1 << 12));
    MPI_Type_free(&type);

    // Only the large-count functions can decode what a large-count constructor made.
    MPI_Type_contiguous_c(1LL << 33, MPI_SHORT, &type);
    CHECK_EQ(size_of_type(type), 1LL << 34);
    WITH_ERRORS_RETURNED CHECK_FAILS(MPI_Type_get_envelope(type, &unused, &unused, &unused, &unused));
    MPI_Type_free(&type);
}

// A duplicate is committed if its original was, and decoding it gives a handle that outlives both.
static void duplicates(void) {
    MPI_Datatype original = spaced_int(), copy, inner;
    int in[2];
    MPI_Type_dup(original, &copy);
    CHECK(copy != original);
    MPI_Type_free(&original);
    MPI_Sendrecv((int[]){1, 2, 3}, 2, copy, 0, 0, in, 2, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK_ARRAY(in, 1, 3);
    CHECK_EQ(combiner_of(copy), MPI_COMBINER_DUP);
    MPI_Type_get_contents(copy, 0, 0, 1, NULL, NULL, &inner);
    MPI_Type_free(&copy);
    CHECK_EQ(combiner_of(inner), MPI_COMBINER_RESIZED);
    MPI_Type_free(&inner);
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Type_dup(MPI_DATATYPE_NULL, &copy), MPI_ERR_TYPE);
        CHECK_FAILS(MPI_Type_get_contents(MPI_INT, 0, 0, 1, NULL, NULL, &inner));
    }
}

static void a_freed_type_serves_its_messages(void) {
    enum { INTS = 50000 };
    static int out[2 * INTS], in[2 * INTS];
    MPI_Datatype type = spaced_int(), successor;
    MPI_Request requests[2];
    for (int i = 0; i < 2 * INTS; i++) out[i] = i + rank;
    MPI_Irecv(in + 1, INTS, type, left(), 0, MPI_COMM_WORLD, &requests[0]);
    if (rank == 1) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Isend(out, INTS, type, right(), 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Type_free(&type);
    MPI_Type_contiguous(3, MPI_CHAR, &successor);
    if (rank != 1) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2 * INTS; i += 2) CHECK_ARRAY(in + i, 0, i + left());
    MPI_Type_free(&successor);
}

int main(void) {
    start();
    predefined();
    looked_up();
    sizes_beyond_an_int();
    duplicates();
    a_freed_type_serves_its_messages();
    return finish();
}
