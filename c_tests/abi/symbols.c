// The symbols that MPICH's header and Intel MPI's Fortran library name are there, and mean what those expect.
// ours: each of the others has only its own.
// once: it sends nothing.
// ranks: 1
#include "check.h"

extern void *MPIR_F_MPI_BOTTOM, *MPIR_F_MPI_IN_PLACE, *MPIR_F_MPI_UNWEIGHTED;
extern int MPII_F_TRUE, MPII_F_FALSE;
void mpirinitf_(void), *impi_malloc(size_t), *impi_realloc(void *, size_t), impi_free(void *);
int MPII_Op_set_f08(MPI_Op), MPII_Comm_get_attr_fort(MPI_Comm, int, MPI_Aint *, int *, int);
int MPIR_Err_create_code(int, int, const char *, int, int, const char *, ...), MPIR_Err_return_comm(void *, const char *, int);

// A Fortran program defines its common blocks itself.
int mpipriv1_[7], mpifcmb5_;

static void add(void *input, void *inout, int *count, MPI_Datatype *type) {
    CHECK(*count == 1 && *type == MPI_INT);
    **(int **)inout += **(int **)input;
}

int main(void) {
    start();
    return_errors();
    CHECK(MPI_T_PVAR_ALL_HANDLES != NULL);
    mpirinitf_();
    CHECK(MPIR_F_MPI_BOTTOM == mpipriv1_ && MPIR_F_MPI_IN_PLACE == mpipriv1_ + 1 && MPI_F_STATUS_IGNORE == mpipriv1_ + 2);
    CHECK(MPIR_F_MPI_UNWEIGHTED == &mpifcmb5_ && MPII_F_TRUE == 1 && MPII_F_FALSE == 0);

    void *memory = impi_realloc(fill(impi_malloc(10), 10, 1), 100000);
    CHECK_FILLED(memory, 10, 1);
    impi_free(memory);

    MPI_Op op;
    int two = 2, sum = 3, flag, *bound;
    MPI_Op_create(add, 1, &op);
    MPII_Op_set_f08(op);
    MPI_Reduce_local(&two, &sum, 1, MPI_INT, op);
    CHECK_EQ(sum, 5);
    CHECK_ERROR(MPII_Op_set_f08(MPI_SUM), MPI_ERR_OP);

    MPI_Aint value;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &flag);
    MPII_Comm_get_attr_fort(MPI_COMM_WORLD, MPI_TAG_UB + 1, &value, &flag, 1);
    CHECK(flag && value == *bound);

    CHECK_ERROR(MPIR_Err_return_comm(NULL, "f", MPIR_Err_create_code(0, 0, "f", 1, MPI_ERR_NO_MEM, "**nomem")), MPI_ERR_NO_MEM);
    return finish();
}
