// For the scripts here: talks to every rank, prints the ports that it listens on, and checks that the program's
// descriptors are still its own.
#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "check.h"

enum { MOST = 4096 };

static void list_open(char *is_open) {
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && atoi(entry->d_name) < MOST) is_open[atoi(entry->d_name)] = 1;
    is_open[dirfd(folder)] = 0;
    closedir(folder);
}

int main(void) {
    static char before[MOST], after[MOST];
    struct rlimit limit, later;
    getrlimit(RLIMIT_NOFILE, &limit);
    list_open(before);
    start();
    for (int shift = 1; shift < size; shift++) {
        int from = (rank + size - shift) % size, value = rank;
        MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + shift) % size, 0, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, from);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    list_open(after);
    for (int fd = 0; fd < MOST; fd++) {
        struct sockaddr_in6 address;
        socklen_t length = sizeof address;
        int listens = 0;
        if (before[fd] || !after[fd]) continue;
        // One that has been closed since reads as -1, which passes.
        CHECK(fcntl(fd, F_GETFD) & FD_CLOEXEC);
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        if (listens && !getsockname(fd, (struct sockaddr *)&address, &length) && address.sin6_family != AF_UNIX)
            printf("%d\n", ntohs(address.sin6_port));
    }
    for (int file = 0; file < 8; file++) {
        int fd = open("/dev/null", O_RDONLY);
        CHECK(fd >= 0 && fd < FD_SETSIZE);
    }
    finish();
    getrlimit(RLIMIT_NOFILE, &later);
    CHECK_EQ(later.rlim_cur, limit.rlim_cur);
    return 0;
}
