// What may be asked before MPI_Init, while MPI runs, and after MPI_Finalize.
// ranks: 1 2
#include "check.h"

static void check_phase(int initialized, int finalized) {
    int flag, major, minor, length;
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Initialized(&flag);
    CHECK_EQ(flag, initialized);
    MPI_Finalized(&flag);
    CHECK_EQ(flag, finalized);
    MPI_Get_version(&major, &minor);
    CHECK_EQ(major, MPI_VERSION);
    CHECK_EQ(minor, MPI_SUBVERSION);
    MPI_Get_library_version(version, &length);
    CHECK(length > 0);
    CHECK_EQ(strlen(version), length);
}

int main(int argc, char **argv) {
    int flag, length;
    char name[MPI_MAX_PROCESSOR_NAME];
    check_phase(0, 0);
    CHECK_EQ(MPI_Init(&argc, &argv), MPI_SUCCESS);
    check_phase(1, 0);

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK_EQ(rank, atoi(launched("PMI_RANK", "OMPI_COMM_WORLD_RANK")));
    CHECK_EQ(size, atoi(launched("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")));
    MPI_Comm_size(MPI_COMM_SELF, &flag);
    CHECK_EQ(flag, 1);
    MPI_Is_thread_main(&flag);
    CHECK(flag);
    MPI_Get_processor_name(name, &length);
    CHECK(length > 0);
    CHECK_EQ(strlen(name), length);

    double before = MPI_Wtime();
    usleep(20000);
    CHECK(MPI_Wtime() - before >= 0.019);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() <= 1e-3);

    CHECK_EQ(MPI_Finalize(), MPI_SUCCESS);
    check_phase(1, 1);
    return 0;
}
