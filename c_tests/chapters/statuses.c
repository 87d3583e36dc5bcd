// Reading and writing the parts of a status.
// ranks: 1
// once: it sends only to itself
#include "chapter.h"

static void counts_of_a_partial_item(void) {
    MPI_Datatype triple, empty;
    MPI_Status status;
    MPI_Count large;
    int out[7] = {0}, in[9], count;
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&triple);
    MPI_Type_commit(&empty);
    MPI_Sendrecv(out, 7, MPI_INT, 0, 0, in, 3, triple, 0, 0, MPI_COMM_SELF, &status);
    CHECK_EQ(count_of(&status, triple), MPI_UNDEFINED);
    CHECK_EQ(count_of(&status, MPI_BYTE), sizeof out);
    MPI_Get_count_c(&status, triple, &large);
    CHECK_EQ(large, MPI_UNDEFINED);
    MPI_Get_elements(&status, triple, &count);
    CHECK_EQ(count, 7);
    MPI_Get_elements_c(&status, triple, &large);
    CHECK_EQ(large, 7);

    MPI_Sendrecv(out, 6, MPI_INT, 0, 0, in, 3, triple, 0, 0, MPI_COMM_SELF, &status);
    CHECK_EQ(count_of(&status, triple), 2);
    MPI_Sendrecv(out, 0, MPI_INT, 0, 0, in, 3, empty, 0, 0, MPI_COMM_SELF, &status);
    CHECK_EQ(count_of(&status, empty), 0);
    MPI_Type_free(&triple);
    MPI_Type_free(&empty);
}

static void elements_of_mixed_sizes(void) {
    MPI_Datatype record;
    MPI_Status status;
    MPI_Count elements;
    char out[20] = {0}, in[32];
    MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_SHORT}, &record);
    MPI_Type_commit(&record);
    MPI_Sendrecv(out, 20, MPI_PACKED, 0, 0, in, 2, record, 0, 0, MPI_COMM_SELF, &status);
    MPI_Get_elements_x(&status, record, &elements);
    CHECK_EQ(elements, 4);
    MPI_Type_free(&record);
}

static void counts_beyond_an_int(void) {
    const MPI_Count many = 5LL << 32 | 3;
    MPI_Status status = {.MPI_SOURCE = 1, .MPI_TAG = 2};
    MPI_Count large;
    int count;
    // The count and the flag do not disturb each other.
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements_x(&status, MPI_INT, many);
    CHECK(was_cancelled(&status));
    MPI_Status_set_cancelled(&status, 0);
    CHECK_STATUS(status, 1, 2, MPI_UNDEFINED);
    MPI_Get_count_c(&status, MPI_INT, &large);
    CHECK_EQ(large, many);
    MPI_Get_elements(&status, MPI_INT, &count);
    CHECK_EQ(count, MPI_UNDEFINED);
    MPI_Status_set_elements(&status, MPI_INT, 6);
    CHECK_STATUS(status, 1, 2, 6);
#if HAS_MPI_4_1
    MPI_Status_set_elements_c(&status, MPI_SHORT, many);
    MPI_Get_elements_x(&status, MPI_BYTE, &large);
    CHECK_EQ(large, 2 * many);
#endif
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Get_count(&status, MPI_DATATYPE_NULL, &count), MPI_ERR_TYPE);
        CHECK_ERROR(MPI_Get_elements(&status, MPI_DATATYPE_NULL, &count), MPI_ERR_TYPE);
        CHECK_ERROR(MPI_Status_set_elements(&status, MPI_INT, -1), MPI_ERR_COUNT);
        CHECK_ERROR(MPI_Test_cancelled(NULL, &count), MPI_ERR_ARG);
    }
}

#if HAS_MPI_4_1
static void fields(void) {
    MPI_Status status = {0};
    int read[3];
    MPI_Status_set_source(&status, 11);
    MPI_Status_set_tag(&status, 12);
    MPI_Status_set_error(&status, MPI_ERR_IO);
    CHECK_STATUS(status, 11, 12, 0);
    CHECK_EQ(status.MPI_ERROR, MPI_ERR_IO);
    MPI_Status_get_source(&status, &read[0]);
    MPI_Status_get_tag(&status, &read[1]);
    MPI_Status_get_error(&status, &read[2]);
    CHECK_ARRAY(read, 11, 12, MPI_ERR_IO);
}
#endif

int main(void) {
    start();
    counts_of_a_partial_item();
    elements_of_mixed_sizes();
    counts_beyond_an_int();
#if HAS_MPI_4_1
    fields();
#endif
    return finish();
}
