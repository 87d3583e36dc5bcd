// Nothing inside MPI raises a floating-point exception over harmless data, or sets its flag.
#include <fenv.h>

#include "check.h"

int main(void) {
    enum { COUNT = 1 << 18, TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW };
    double *in = allocate(COUNT * sizeof *in), *out = allocate(COUNT * sizeof *out);
    int dims[3] = {0};
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(TRAPS);
    start();
    in[0] = rank;
    for (int round = 0; round < 24; round++) {
        MPI_Allreduce(in, out, round % 2 ? COUNT : 1, MPI_DOUBLE, round % 3 ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
        CHECK_EQ(out[0], 1);
        MPI_Sendrecv(in, COUNT, MPI_DOUBLE, !rank, 0, out, COUNT, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Dims_create(360, 3, dims);
    CHECK_EQ(dims[0] * dims[1] * dims[2], 360);
    MPI_Finalize();
    CHECK_EQ(fetestexcept(TRAPS), 0);
    return 0;
}
