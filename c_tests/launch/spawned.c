// For spawned.sh: a parent that spawns itself in the role that its argument names.
#include "progress/away.h"
#include <dirent.h>
#include <signal.h>

static int entries(const char *folder) {
    int count = 0;
    DIR *listing = opendir(folder);
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

// Descriptors, threads, mappings and unreaped children.
static int holdings(void) {
    char path[64];
    int count = entries("/proc/self/fd") + entries("/proc/self/task");
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    FILE *maps = fopen("/proc/self/maps", "r"), *children = fopen(path, "r");
    for (int it; (it = fgetc(maps)) != EOF;) count += it == '\n';
    for (int it; children && (it = fgetc(children)) != EOF;) count += it == ' ';
    fclose(maps);
    if (children) fclose(children);
    return count;
}

static int sockets(void) {
    char line[512];
    int count = 0;
    FILE *listing = popen("ls -l /proc/$PPID/fd", "r");
    while (fgets(line, sizeof line, listing)) count += strstr(line, "socket:") != NULL;
    pclose(listing);
    return count;
}

int main(int argc, char **argv) {
    const char *role = argv[1];
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    int word = 0, early = 0, rounds = argc > 2 ? atoi(argv[2]) : 1;
    start();
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        if (!strcmp(role, "crash")) abort();
        if (!strcmp(role, "orphan")) {
            // The launcher has yet to pass the line on when the parent dies.
            FILE *launcher = fopen("launcher", "w");
            fprintf(launcher, "%d\n", getppid()), fclose(launcher), kill(getppid(), SIGSTOP), usleep(100000);
            printf("child %d\n", getpid()), fflush(stdout), tell("running", 0), pause();
        }
        MPI_Send(&word, 1, MPI_INT, 0, 0, other);
        MPI_Comm_disconnect(&other);
        MPI_Finalize();
        if (!strcmp(role, "late")) stay_away_until("finalized", 0), puts("the child has the last word");
        return strcmp(role, "fail") ? 0 : 7;
    }
    if (!strcmp(role, "serve") || !strcmp(role, "call")) {
        if (*role == 's' && rank == 0) MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name("ocean", MPI_INFO_NULL, port), tell("open", 0);
        if (*role == 'c') stay_away_until("open", 0), MPI_Lookup_name("ocean", MPI_INFO_NULL, port);
        int before = sockets();
        (*role == 's' ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
        MPI_Allreduce(&size, &word, 1, MPI_INT, MPI_MAX, other);
        if (rank == 0) printf("%d met %d %s\n", size, word, sockets() > before ? "over sockets" : "in memory");
        MPI_Comm_disconnect(&other);
        return finish();
    }
    for (int round = 0; round < rounds; round++) {
        MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
        if (!strcmp(role, "orphan")) stay_away_until("running", 0), abort();
        if (rank == 0) MPI_Recv(&word, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&other);
        if (round == 5) early = holdings();
    }
    // The last few children may not have gone yet.
    if (early && holdings() > early + 30) FAIL("it holds %d things, and held %d", holdings(), early);
    MPI_Finalize();
    tell("finalized", 0);
    return 0;
}
