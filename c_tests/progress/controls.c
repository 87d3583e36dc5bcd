// Does what its argument says, and prints what `controls.sh` looks for.
#include <dirent.h>
#include <sched.h>
#include <sys/resource.h>

#include "progress/away.h"

// The progress thread's id, or 0.
static int progress_thread(void) {
    int found = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));)
        if (atoi(task->d_name) > 0 && atoi(task->d_name) != getpid()) found = atoi(task->d_name);
    closedir(tasks);
    return found;
}

static long switches(int who) {
    struct rusage usage;
    getrusage(who, &usage);
    return usage.ru_nvcsw;
}

int main(int count, char **words) {
    static char buffer[100000];
    MPI_Request request;
    int flag, bytes = count > 2 ? atoi(words[2]) : 0;
    start();
    MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(words[1], "thread")) {
        cpu_set_t cpus;
        usleep(200000);
        long before = switches(RUSAGE_SELF) - switches(RUSAGE_THREAD);
        usleep(200000);
        sched_getaffinity(progress_thread(), sizeof cpus, &cpus);
        printf("thread %d, wake-ups %ld, only on CPU 0: %d\n", progress_thread() > 0, switches(RUSAGE_SELF) - switches(RUSAGE_THREAD) - before,
               CPU_COUNT(&cpus) == 1 && CPU_ISSET(0, &cpus));
    } else if (!strcmp(words[1], "tests") && rank == 0) {
        long before = switches(RUSAGE_THREAD);
        for (int turn = 0; turn < 2000; turn++) MPI_Iprobe(1, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        printf("slept: %d\n", switches(RUSAGE_THREAD) - before > 100);
    } else if (!strcmp(words[1], "wait") && rank == 1) {
        usleep(100000);
    } else if (!strcmp(words[1], "late")) {
        if (rank == 0) {
            MPI_Isend(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
            MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
            printf("eager: %d\n", flag);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        rank ? MPI_Recv(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) : MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (!strcmp(words[1], "absent") && rank == 0) {
        stay_away_until("posted", 0);
        MPI_Send(fill(buffer, bytes, 1), bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else if (!strcmp(words[1], "absent")) {
        MPI_Irecv(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        tell("posted", 0);
        count > 3 ? stay_away_until_filled(buffer, bytes, 1) : (void)usleep(200000);
        printf("matched while away: %d\n", first_unfilled(buffer, bytes, 1) == (size_t)bytes);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        unlink("posted.0");
    } else if (!strcmp(words[1], "alltoallv")) {
        int counts[] = {1, 1, 1, 1}, places[] = {0, 1, 2, 3};
        MPI_Alltoallv(bytes ? MPI_IN_PLACE : buffer + 9, counts, places, MPI_BYTE, buffer, counts, places, MPI_BYTE, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return finish();
}
