// Packing in the native form, which messages share, and in external32, whose bytes the standard fixes.
// once: it needs no particular transport
#include "chapter.h"

static void native(void) {
    char packed[64];
    int ints[5];
    double real;
    Count position = 0, ints_room, real_room;
    MPI_Datatype spaced = spaced_int();
    MPI_Status status;
    C(MPI_Pack_size)(3, spaced, MPI_COMM_WORLD, &ints_room);
    C(MPI_Pack_size)(1, MPI_DOUBLE, MPI_COMM_WORLD, &real_room);
    C(MPI_Pack)((int[]){rank, 0, 2, 0, 3}, 3, spaced, packed, sizeof packed, &position, MPI_COMM_WORLD);
    CHECK(position > 0 && position <= ints_room);
    Count ints_end = position;
    C(MPI_Pack)(&(double){2.5}, 1, MPI_DOUBLE, packed, sizeof packed, &position, MPI_COMM_WORLD);
    CHECK(position > ints_end && position <= ints_end + real_room);
    Count end = position;
    C(MPI_Pack)(NULL, 0, MPI_INT, packed, sizeof packed, &position, MPI_COMM_WORLD);
    CHECK_EQ(position, end);

    // It may be unpacked in other pieces than it was packed in.
    MPI_Sendrecv_replace(packed, end, MPI_PACKED, right(), 0, left(), 0, MPI_COMM_WORLD, &status);
    ERASE(ints);
    position = 0;
    C(MPI_Unpack)(packed, end, &position, ints, 1, MPI_INT, MPI_COMM_WORLD);
    C(MPI_Unpack)(packed, end, &position, ints + 1, 2, spaced, MPI_COMM_WORLD);
    C(MPI_Unpack)(packed, end, &position, &real, 1, MPI_DOUBLE, MPI_COMM_WORLD);
    CHECK_ARRAY(ints, left(), 2, -1, 3, -1);
    CHECK(real == 2.5);
    CHECK_EQ(position, end);

    // A packed message matches a typed receive, and the other way round.
    MPI_Sendrecv(packed, ints_end, MPI_PACKED, right(), 0, ints, 5, MPI_INT, left(), 0, MPI_COMM_WORLD, &status);
    CHECK_STATUS(status, left(), 0, 3);
    CHECK_ARRAY(ints + 1, 2, 3);
    MPI_Sendrecv(ints, 2, spaced, right(), 0, packed, sizeof packed, MPI_PACKED, left(), 0, MPI_COMM_WORLD, &status);
    position = 0;
    C(MPI_Unpack)(packed, count_of(&status, MPI_PACKED), &position, ints, 2, MPI_INT, MPI_COMM_WORLD);
    CHECK_EQ(ints[1], 3);
    MPI_Type_free(&spaced);
}

static void external(void) {
    const unsigned char expected[] = {1, 2, 3, 4, 0xff, 0xff, 0xff, 0xfe, 0x12, 0x34, 0xc0, 4, 0, 0, 0, 0, 0, 0};
    unsigned char packed[32];
    int ints[3];
    short small;
    double real;
    Bytes position = 0, bytes;
    MPI_Datatype spaced = spaced_int();
    C(MPI_Pack_external)("external32", (int[]){0x01020304, 0, -2}, 2, spaced, packed, sizeof packed, &position);
    C(MPI_Pack_external)("external32", &(short){0x1234}, 1, MPI_SHORT, packed, sizeof packed, &position);
    C(MPI_Pack_external)("external32", &(double){-2.5}, 1, MPI_DOUBLE, packed, sizeof packed, &position);
    CHECK_EQ(position, sizeof expected);
    CHECK(!memcmp(packed, expected, sizeof expected));

    position = 0;
    ERASE(ints);
    C(MPI_Unpack_external)("external32", expected, sizeof expected, &position, ints, 2, spaced);
    C(MPI_Unpack_external)("external32", expected, sizeof expected, &position, &small, 1, MPI_SHORT);
    C(MPI_Unpack_external)("external32", expected, sizeof expected, &position, &real, 1, MPI_DOUBLE);
    CHECK_ARRAY(ints, 0x01020304, -1, -2);
    CHECK(small == 0x1234 && real == -2.5);
    CHECK_EQ(position, sizeof expected);
    C(MPI_Pack_external_size)("external32", 3, spaced, &bytes);
    CHECK_EQ(bytes, 12);
    MPI_Type_free(&spaced);

    // A long has four bytes there, and gets its sign back.
    long number = 0;
    C(MPI_Pack_external_size)("external32", 1, MPI_LONG, &bytes);
    CHECK_EQ(bytes, 4);
    position = 4;
    C(MPI_Unpack_external)("external32", expected, sizeof expected, &position, &number, 1, MPI_LONG);
    CHECK_EQ(number, -2);
    CHECK_EQ(position, 8);
}

static void bad_arguments(void) {
    int ints[2] = {0};
    char packed[8] = {0};
    Count position = 0;
    Bytes offset = 0;
    CHECK_ERROR(C(MPI_Pack)(ints, -1, MPI_INT, packed, 8, &position, MPI_COMM_WORLD), MPI_ERR_COUNT);
    CHECK_ERROR(C(MPI_Unpack)(packed, 8, &position, ints, 1, MPI_DATATYPE_NULL, MPI_COMM_WORLD), MPI_ERR_TYPE);
    CHECK_ERROR(C(MPI_Pack_size)(1, MPI_INT, MPI_COMM_NULL, &position), MPI_ERR_COMM);
    CHECK_ERROR(C(MPI_Pack_external_size)("external32", -1, MPI_INT, &offset), MPI_ERR_COUNT);
#ifdef UNDERWAY // MPICH does not report a short buffer.
    CHECK_FAILS(C(MPI_Pack)(ints, 2, MPI_INT, packed, 7, &position, MPI_COMM_WORLD));
    CHECK_FAILS(C(MPI_Unpack)(packed, 7, &position, ints, 2, MPI_INT, MPI_COMM_WORLD));
    CHECK_FAILS(C(MPI_Pack_external)("external32", ints, 2, MPI_INT, packed, 7, &offset));
    CHECK_FAILS(C(MPI_Unpack_external)("external32", packed, 7, &offset, ints, 2, MPI_INT));
#endif
    CHECK(position == 0 && offset == 0);
}

int main(void) {
    start();
    native();
    external();
    WITH_ERRORS_RETURNED bad_arguments();
    return finish();
}
