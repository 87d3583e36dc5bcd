// Files in external32, and in a representation that the user registers.
// ranks: 1
// once: it sends nothing
#include "files.h"

static void external32(void) {
    MPI_File file = scratch_file("external");
    unsigned char bytes[16];
    int ints[2];
    Bytes extent;
    C(MPI_File_get_type_extent)(file, MPI_LONG, &extent);
    CHECK_EQ(extent, sizeof(long));
    MPI_File_set_view(file, 1, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
    MPI_File_write(file, (int[]){0x01020304, -2}, 2, MPI_INT, MPI_STATUS_IGNORE);
    publish(file);
    CHECK_EQ(contents("external", bytes, sizeof bytes), 9);
    CHECK_ARRAY(bytes + 1, 1, 2, 3, 4, 0xff, 0xff, 0xff, 0xfe);
    MPI_File_read_at(file, 0, ints, 2, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_ARRAY(ints, 0x01020304, -2);
#ifdef UNDERWAY // MPICH answers with the extent in memory.
    C(MPI_File_get_type_extent)(file, MPI_LONG, &extent);
    CHECK_EQ(extent, 4);
#endif
    CHECK_ERROR(C(MPI_File_get_type_extent)(MPI_FILE_NULL, MPI_INT, &extent), MPI_ERR_FILE);
    MPI_File_close(&file);
}

// In this representation an int is one letter. The state is what the functions return.
static int letter_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    (void)state;
    CHECK_EQ(type, MPI_INT);
    *extent = 1;
    return MPI_SUCCESS;
}

#ifdef UNDERWAY // MPICH takes no conversion functions.
static int from_letters(void *ints, MPI_Datatype type, Count count, void *letters, MPI_Offset position, void *state) {
    CHECK_EQ(type, MPI_INT);
    for (Count i = 0; i < count; i++) ((int *)ints)[position + i] = ((char *)letters)[i] - 'a';
    return *(int *)state;
}

static int to_letters(void *ints, MPI_Datatype type, Count count, void *letters, MPI_Offset position, void *state) {
    CHECK_EQ(type, MPI_INT);
    for (Count i = 0; i < count; i++) ((char *)letters)[i] = 'a' + ((int *)ints)[position + i];
    return *(int *)state;
}

static void converted(void) {
    static int result = MPI_SUCCESS;
    MPI_File file = scratch_file("letters");
    MPI_Datatype every_other;
    MPI_Status status;
    MPI_Offset offset;
    char text[MPI_MAX_DATAREP_STRING] = "";
    int ints[3];
    Bytes extent;
    CHECK_EQ(C(MPI_Register_datarep)("letters", from_letters, to_letters, letter_extent, &result), MPI_SUCCESS);
    MPI_File_write(file, "......", 6, MPI_CHAR, &status);

    // The stride of a vector scales with the size in the file.
    MPI_Type_vector(2, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    MPI_File_set_view(file, 1, MPI_INT, every_other, "letters", MPI_INFO_NULL);
    C(MPI_File_get_type_extent)(file, every_other, &extent);
    CHECK_EQ(extent, 3);
    MPI_Type_free(&every_other);
    MPI_File_write(file, (int[]){12, 15, 8}, 3, MPI_INT, &status);
    CHECK_EQ(count_of(&status, MPI_INT), 3);
    publish(file);
    contents("letters", text, sizeof text);
    CHECK_TEXT(text, ".m.pi.");
    MPI_File_get_byte_offset(file, 2, &offset);
    CHECK_EQ(offset, 4);
    MPI_File_read_at(file, 0, ints, 3, MPI_INT, &status);
    CHECK_ARRAY(ints, 12, 15, 8);

    result = MPI_ERR_OTHER;
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_File_read_at(file, 0, ints, 3, MPI_INT, &status), MPI_ERR_CONVERSION);
    CHECK_ERROR(MPI_File_write_at(file, 0, ints, 3, MPI_INT, &status), MPI_ERR_CONVERSION);
    MPI_File_close(&file);
}
#endif

int main(void) {
    start();
    external32();
#ifdef UNDERWAY
    converted();
#endif
    // These errors go to the handler of MPI_FILE_NULL, which returns them.
    CHECK_EQ(C(MPI_Register_datarep)("plain", NULL, NULL, letter_extent, NULL), MPI_SUCCESS);
    CHECK_ERROR(C(MPI_Register_datarep)("plain", NULL, NULL, letter_extent, NULL), MPI_ERR_DUP_DATAREP);
    CHECK_ERROR(C(MPI_Register_datarep)("other", NULL, NULL, NULL, NULL), MPI_ERR_ARG);
    return finish();
}
