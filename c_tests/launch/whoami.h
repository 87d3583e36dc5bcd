// The program of the scripts here. It prints its place in its job, and does what its arguments say.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

// As Python's subprocess does: with a copy of the first environment, and no descriptors. Another socket has PMI's number.
static int run_bare(const char *command, char **environment) {
    pid_t child = fork();
    if (child == 0) {
        int pair[2];
        for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
        if (getenv("PMI_FD") && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0) dup2(pair[0], atoi(getenv("PMI_FD")));
        execle("/bin/sh", "sh", "-c", command, (char *)NULL, environment);
        _exit(127);
    }
    int status = 1;
    waitpid(child, &status, 0);
    return status;
}

int main(int argc, char **argv) {
    const char *action = argc > 1 ? argv[1] : "", *command = argc > 2 ? argv[2] : "";
    int rank, size, status = 0, count = 0;
    while (environ[count]) count++;
    char **first = memcpy(calloc(count + 1, sizeof *first), environ, count * sizeof *first);
    if (!strcmp(action, "wrap")) return run_bare(command, first) != 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("%d of %d\n", rank, size);
    if (rank == 0 && !strcmp(action, "system")) status = system(command);
    if (rank == 0 && !strcmp(action, "bare")) status = run_bare(command, first);
    if (rank == 0 && !strcmp(action, "crash")) printf("last words"), raise(SIGKILL);
    if (!strcmp(action, "deadlock")) MPI_Recv(&count, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (rank == 0 && !strcmp(action, "afterwards")) status = run_bare(command, first);
    free(first);
    return status != 0;
}
