// Over TCP, the end of an epoch travels with its operations, and a receiver that is far behind pays no timer for each message.
// ours: the counts are ours.
// once: it chooses its own network.
// env: MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self UCX_NET_DEVICES=lo
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "check.h"

enum { TURNS = 1000 };
static __thread int timers;

int timerfd_settime(int timer, int flags, const struct itimerspec *value, struct itimerspec *old) {
    timers++;
    return syscall(SYS_timerfd_settime, timer, flags, value, old);
}

// The segments that the busiest connection has sent since the last call. None may be paced by BBR.
static unsigned segments(void) {
    static unsigned before[512];
    unsigned most = 0;
    for (int fd = 0; fd < 512; fd++) {
        struct tcp_info info;
        socklen_t len = sizeof info;
        if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &len)) continue;
        char control[16] = "";
        len = sizeof control - 1;
        CHECK(!getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, control, &len) && (!info.tcpi_data_segs_out || strncmp(control, "bbr", 3)));
        if (info.tcpi_data_segs_out - before[fd] > most) most = info.tcpi_data_segs_out - before[fd];
        before[fd] = info.tcpi_data_segs_out;
    }
    return most;
}

// Each turn has taken one segment, but for the few that the progress thread has cut in two.
static void check_one_each(void) {
    unsigned count = segments();
    CHECK(rank == 1 || (count >= TURNS && count < TURNS * 3 / 2));
}

static void epochs(void) {
    int cell = -1;
    MPI_Win win;
    MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    segments();
    for (int turn = 0; turn < TURNS && rank == 0; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Put(&turn, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
        MPI_Win_unlock(1, win);
    }
    check_one_each();
    MPI_Win_lock_all(0, win);
    for (int turn = 0; turn < TURNS && rank == 0; turn++) {
        MPI_Accumulate(&turn, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, win);
        MPI_Win_flush(1, win);
    }
    MPI_Win_unlock_all(win);
    check_one_each();
    MPI_Win_fence(0, win);
    CHECK_EQ(cell, rank == 0 ? -1 : TURNS - 1 + TURNS * (TURNS - 1) / 2);
    for (int turn = 0; turn < TURNS; turn++) {
        if (rank == turn % 2) MPI_Put(&turn, 1, MPI_INT, !rank, 0, 1, MPI_INT, win);
        MPI_Win_fence(0, win);
        CHECK(rank == turn % 2 || cell == turn);
    }
    check_one_each();
    MPI_Win_free(&win);
}

static void late_receiver(void) {
    enum { MESSAGES = 20000, WORDS = 256 };
    int message[WORDS] = {0};
    if (rank == 1) usleep(100000);
    timers = 0;
    for (int turn = 0; turn < MESSAGES; turn++) {
        message[WORDS - 1] = rank == 0 ? turn : -1;
        if (rank == 0) MPI_Send(message, WORDS, MPI_INT, 1, 0, MPI_COMM_WORLD);
        else MPI_Recv(message, WORDS, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(message[WORDS - 1], turn);
    }
    CHECK(rank == 0 || timers < MESSAGES / 4);
}

int main(void) {
    start();
    epochs();
    late_receiver();
    return finish();
}
