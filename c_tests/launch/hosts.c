// For hosts.sh: prints its place in the job. With `spawn`, it spawns on other hosts and looks up another host's name.
#include "check.h"

int main(int argc, char **argv) {
    MPI_Comm other;
    start();
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        printf("child %d on %s\n", rank, getenv("SSH_HOST"));
    } else if (argc == 1) {
        int sum;
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK_EQ(sum, size * (size - 1) / 2);
        printf("%d of %d\n", rank, size);
        return finish();
    } else {
        MPI_Info hints[2] = {MPI_INFO_NULL, MPI_INFO_NULL}, plain;
        MPI_Info_create(&plain), MPI_Info_set(plain, "ompi_non_mpi", "true");
        MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, plain, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
        CHECK(other == MPI_COMM_NULL);
        MPI_Info_create(hints), MPI_Info_set(hints[0], "host", "c");
        MPI_Comm_spawn_multiple(2, (char *[]){argv[0], argv[0]}, MPI_ARGVS_NULL, (int[]){2, 1}, hints, 0, MPI_COMM_WORLD, &other,
                                MPI_ERRCODES_IGNORE);
        MPI_Info_free(hints), MPI_Info_free(&plain);
        // Each rank has a folder of names of its own, as on a real host.
        char port[MPI_MAX_PORT_NAME], folder[] = "names.XXXXXX";
        setenv("TMPDIR", mkdtemp(folder), 1);
        if (rank == 0) MPI_Publish_name("ocean", MPI_INFO_NULL, "found");
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 1) MPI_Lookup_name("ocean", MPI_INFO_NULL, port), printf("%s on %s\n", port, getenv("SSH_HOST"));
    }
    MPI_Barrier(other);
    MPI_Comm_disconnect(&other);
    return finish();
}
