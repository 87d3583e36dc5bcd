// Spawning, ports, names and joining. The children are this program, with a role as their first argument.
// ours: Debian's MPICH cannot spawn.
// ranks: 1 2
#include "chapter.h"
#include <sys/socket.h>

enum { LONG = 300000 };

// Messages of every protocol, a collective and a window between the groups of `inter`, which it disconnects.
static void exercise(MPI_Comm inter, int is_high) {
    static char out[LONG], in[LONG];
    MPI_Comm all;
    MPI_Win win;
    int *slot;
    MPI_Intercomm_merge(inter, is_high, &all);
    int me = rank_in(all), count = size_of(all), next = (me + 1) % count, before = (me + count - 1) % count, sum = 1;
    for (int bytes = 3; bytes <= LONG; bytes *= 10) {
        MPI_Sendrecv(fill(out, bytes, me), bytes, MPI_BYTE, next, 0, in, bytes, MPI_BYTE, before, 0, all, MPI_STATUS_IGNORE);
        CHECK_FILLED(in, bytes, before);
    }
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQ(sum, count - size_of(inter));
    MPI_Win_allocate(sizeof *slot, 1, MPI_INFO_NULL, all, &slot, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&me, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    CHECK_EQ(*slot, before);
    MPI_Win_free(&win), MPI_Comm_free(&all);
    MPI_Comm_disconnect(&inter);
    CHECK_EQ(inter, MPI_COMM_NULL);
}

static int attribute(int key) {
    int *value, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
    CHECK(found);
    return *value;
}

static void child(MPI_Comm parent, char **argv) {
    char text[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    MPI_Comm_get_name(parent, text, &(int){0});
    CHECK_TEXT(text, "MPI_COMM_PARENT");
    if (!strcmp(argv[1], "plain")) CHECK(!strcmp(argv[2], "two words") && !strcmp(argv[3], ":") && !argv[4] && size == 2);
    if (!strcmp(argv[1], "first")) CHECK(rank == 0 && attribute(MPI_APPNUM) == 0 && !getenv("GIVEN"));
    if (!strcmp(argv[1], "second")) CHECK(size == 3 && attribute(MPI_APPNUM) == 1 && !strcmp(getcwd(text, sizeof text), "/") && getenv("GIVEN"));
    exercise(parent, 1);
    MPI_Comm_get_parent(&parent);
    CHECK_EQ(parent, MPI_COMM_NULL);
    if (strcmp(argv[1], "caller")) return;
    // The two jobs are no longer connected.
    MPI_Lookup_name(argv[2], MPI_INFO_NULL, text);
    MPI_Comm_connect(rank ? NULL : text, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    exercise(other, 1);
}

static MPI_Info hint(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

static void spawns(char *program) {
    MPI_Comm inter;
    int codes[4] = {-1, -1, -1, -1}, root = size - 1;
    MPI_Comm_spawn(rank == root ? program : NULL, (char *[]){"plain", "two words", ":", NULL}, 2, MPI_INFO_NULL, root, MPI_COMM_WORLD, &inter, codes);
    CHECK_ARRAY(codes, MPI_SUCCESS, MPI_SUCCESS, -1);
    exercise(inter, 0);

    MPI_Info infos[] = {MPI_INFO_NULL, hint("wdir", "/")};
    MPI_Info_set(infos[1], "soft", "1:2"), MPI_Info_set(infos[1], "env", "GIVEN=1"), MPI_Info_set(infos[1], "host", "localhost");
    char **arguments[] = {(char *[]){"first", NULL}, (char *[]){"second", NULL}};
    MPI_Comm_spawn_multiple(2, (char *[]){program, program}, arguments, (int[]){1, 3}, infos, 0, MPI_COMM_WORLD, &inter, codes);
    CHECK_ARRAY(codes, MPI_SUCCESS, MPI_SUCCESS, MPI_SUCCESS, MPI_ERR_SPAWN);
    exercise(inter, 0);
    MPI_Info_free(&infos[1]);

    WITH_ERRORS_RETURNED for (int at = 0; at < 2; at++) {
        CHECK_ERROR(MPI_Comm_spawn(at ? "true" : "./absent", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, codes), MPI_ERR_SPAWN);
        CHECK(inter == MPI_COMM_NULL && codes[0] == MPI_ERR_SPAWN);
    }
}

static void ports(char *program) {
    char port[MPI_MAX_PORT_NAME] = "", found[MPI_MAX_PORT_NAME], service[64];
    MPI_Comm inter;
    snprintf(service, sizeof service, "a service of %d", getpid());
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name(service, MPI_INFO_NULL, port);
    MPI_Comm_spawn(program, (char *[]){"caller", service, NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
    exercise(inter, 0);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
    exercise(inter, 0);

    MPI_Info brief = hint("timeout", "0.05");
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Comm_connect(port, brief, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
        CHECK_ERROR(MPI_Comm_accept(port, brief, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
        CHECK_ERROR(MPI_Comm_connect("no port", MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
        if (rank) continue;
        CHECK_ERROR(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
        CHECK(!MPI_Unpublish_name(service, MPI_INFO_NULL, port) && !MPI_Close_port(port));
        CHECK_ERROR(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
        CHECK_ERROR(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_ERR_NAME);
        CHECK_ERROR(MPI_Close_port(port), MPI_ERR_PORT);
        CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT);
    }
    MPI_Info_free(&brief);
}

// The socket carries the program's own bytes straight afterwards.
static void join(void) {
    struct { sa_family_t family; char path[16]; } address = {AF_UNIX, "socket"};
    int own = socket(AF_UNIX, SOCK_STREAM, 0);
    char byte = 'x';
    MPI_Comm inter;
    if (rank == 0) CHECK(!bind(own, (void *)&address, sizeof address) && !listen(own, 1));
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) own = accept(own, NULL, NULL);
    else CHECK(!connect(own, (void *)&address, sizeof address));
    MPI_Comm_join(own, &inter);
    CHECK(write(own, &byte, 1) == 1 && read(own, &byte, 1) == 1 && byte == 'x');
    exercise(inter, rank);
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    start();
    MPI_Comm_get_parent(&parent);
    CHECK((parent != MPI_COMM_NULL) == (argc > 1) && attribute(MPI_UNIVERSE_SIZE) >= 1);
    if (argc > 1) return child(parent, argv), finish();
    spawns(argv[0]), ports(argv[0]);
    if (size == 2) join();
    return finish();
}
