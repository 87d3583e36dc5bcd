// Data goes from one layout to another, in a type that is freed while in use, and through external32.
#include "check.h"

enum { SIDE = 300 };

int main(void) {
    static double matrix[SIDE][SIDE], transposed[SIDE][SIDE];
    MPI_Datatype column, columns, block, parts[1];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Aint position = 0;
    int elements, integers[3];
    start();
    for (int at = 0; at < SIDE * SIDE; at++) matrix[at / SIDE][at % SIDE] = at + rank;
    MPI_Type_vector(SIDE, 1, SIDE, MPI_DOUBLE, &column);
    MPI_Type_get_contents(column, 3, 0, 1, integers, NULL, parts);
    CHECK(integers[0] == SIDE && integers[1] == 1 && integers[2] == SIDE && parts[0] == MPI_DOUBLE);
    MPI_Type_create_resized(column, 0, sizeof(double), &columns);
    MPI_Type_create_subarray(2, (int[]){SIDE, SIDE}, (int[]){SIDE, SIDE - 1}, (int[]){0, 1}, MPI_ORDER_C, MPI_DOUBLE, &block);
    MPI_Type_commit(&column);
    MPI_Type_commit(&columns);
    MPI_Type_commit(&block);
    MPI_Irecv(transposed, SIDE, columns, !rank, 0, MPI_COMM_WORLD, requests);
    MPI_Isend(matrix, 1, block, !rank, 0, MPI_COMM_WORLD, requests + 1);
    MPI_Type_free(&columns);
    MPI_Type_free(&block);
    MPI_Waitall(2, requests, statuses);
    MPI_Get_elements(statuses, column, &elements);
    CHECK_EQ(elements, SIDE * (SIDE - 1));
    for (int at = 0; at < SIDE * SIDE; at++)
        CHECK_EQ(transposed[at % SIDE][at / SIDE], at < elements ? at + at / (SIDE - 1) + 1 + !rank : 0);
    MPI_Type_free(&column);

    unsigned char packed[4];
    MPI_Pack_external("external32", &(int){0x01020304}, 1, MPI_INT, packed, 4, &position);
    CHECK(position == 4 && !memcmp(packed, "\1\2\3\4", 4));
    return finish();
}
