// Splits by hardware group the ranks as sysfs groups their CPUs. made_up_machine.sh runs it on another topology.
// ours: MPICH gives no communicator where a guided split does not divide the node, and names no resource.
// ranks: 1 4
#include <sched.h>

#include "chapters/chapter.h"

#define TYPE_KEY "mpi_hw_resource_type"

#ifdef OPEN_MPI // Its header has neither.
#define MPI_COMM_TYPE_RESOURCE_GUIDED MPI_COMM_TYPE_HW_GUIDED
int MPI_Get_hw_resource_info(MPI_Info *);
#endif

static MPI_Comm node;

static int number_in(const char *file) {
    char path[200];
    int number = 0;
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/%s", sched_getcpu(), file);
    FILE *stream = fopen(path, "r");
    CHECK(stream && fscanf(stream, "%d", &number) == 1);
    fclose(stream);
    return number;
}

static MPI_Comm guided(int type, const char *resource) {
    MPI_Info info;
    MPI_Comm part;
    MPI_Info_create(&info);
    MPI_Info_set(info, TYPE_KEY, resource);
    MPI_Comm_split_type(MPI_COMM_WORLD, type, -rank, info, &part);
    MPI_Info_free(&info);
    return part;
}

// It has the ranks of this node that pass the same colour, in the opposite order. Returns its size.
static int check_part(MPI_Comm part, int colour) {
    MPI_Comm expected;
    int likeness, members = size_of(part);
    MPI_Comm_split(node, colour, -rank, &expected);
    MPI_Comm_compare(part, expected, &likeness);
    CHECK_EQ(likeness, MPI_CONGRUENT);
    MPI_Comm_free(&expected);
    MPI_Comm_free(&part);
    return members;
}

// Each resource gives a communicator if the process is said to be confined to one. Returns how many are.
static int resources_agree_with_splits(void) {
    char key[MPI_MAX_INFO_KEY + 1], value[8];
    int keys, found, confined = 0;
    MPI_Info info;
    MPI_Get_hw_resource_info(&info);
    MPI_Info_get_nkeys(info, &keys);
    for (int at = 0; at < keys; at++) {
        MPI_Info_get_nthkey(info, at, key);
        MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
        MPI_Comm part = guided(MPI_COMM_TYPE_HW_GUIDED, key);
        CHECK_TEXT(value, part == MPI_COMM_NULL ? "false" : "true");
        if (part != MPI_COMM_NULL) MPI_Comm_free(&part), confined++;
    }
    MPI_Info_free(&info);
    return confined;
}

// Unguided splits shrink the communicator until its ranks share a CPU, and each names what a guided one takes.
static void descend(void) {
    MPI_Comm comm = MPI_COMM_WORLD, part, again;
    for (;;) {
        char name[64];
        int found, likeness;
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Comm_split_type(comm, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &part);
        MPI_Info_get_string(info, TYPE_KEY, &(int){sizeof name}, name, &found);
        CHECK_EQ(found, part != MPI_COMM_NULL);
        if (!found) break;
        if (!rank) printf("%s has %d\n", name, size_of(part));
        MPI_Comm_split_type(comm, MPI_COMM_TYPE_HW_GUIDED, 0, info, &again);
        MPI_Comm_compare(part, again, &likeness);
        CHECK(likeness == MPI_CONGRUENT && size_of(part) < size_of(comm));
        MPI_Info_free(&info);
        comm = part;
    }
    int cpu = sched_getcpu(), first = cpu;
    MPI_Bcast(&first, 1, MPI_INT, 0, comm);
    CHECK_EQ(first, cpu);
}

int main(void) {
    cpu_set_t allowed, own;
    MPI_Comm part;
    start();
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    // The launcher may have bound this rank, so take all CPUs that the system allows.
    memset(&allowed, 0xff, sizeof allowed);
    CHECK(!sched_setaffinity(0, sizeof allowed, &allowed) && !sched_getaffinity(0, sizeof allowed, &allowed));
    int unbound = resources_agree_with_splits();
    CPU_ZERO(&own);
    for (int cpu = 0, left = rank % 2 % CPU_COUNT(&allowed); !CPU_COUNT(&own); cpu++)
        if (CPU_ISSET(cpu, &allowed) && !left--) CPU_SET(cpu, &own);
    CHECK(!sched_setaffinity(0, sizeof own, &own));
    int bound = resources_agree_with_splits();
    CHECK(bound >= 5 && (unbound < bound || CPU_COUNT(&allowed) == 1));

    int socket = number_in("core_siblings_list"), core = number_in("thread_siblings_list");
    int in_socket = check_part(guided(MPI_COMM_TYPE_HW_GUIDED, "hwloc://Package"), socket);
    if (!rank) printf("a socket has %d\n", in_socket);
    check_part(guided(MPI_COMM_TYPE_HW_GUIDED, "socket"), socket);
    check_part(guided(MPI_COMM_TYPE_RESOURCE_GUIDED, "Core"), core);
    check_part(guided(MPI_COMM_TYPE_HW_GUIDED, "hwthread"), sched_getcpu());
    check_part(guided(MPI_COMM_TYPE_HW_GUIDED, "mpi_shared_memory"), 0);
    CHECK(guided(MPI_COMM_TYPE_HW_GUIDED, "hwloc://Teapot") == MPI_COMM_NULL);
    part = guided(rank ? MPI_COMM_TYPE_HW_GUIDED : MPI_UNDEFINED, "cluster");
    CHECK(rank ? size_of(part) == size - 1 : part == MPI_COMM_NULL);
#ifdef OPEN_MPI
    // OMPI_COMM_TYPE_HWTHREAD, _CORE and _SOCKET.
    const int types[][2] = {{1, sched_getcpu()}, {2, core}, {6, socket}};
    for (int at = 0; at < LENGTH(types); at++) check_part(guided(types[at][0], "ignored"), types[at][1]);
#endif
    descend();
    return finish();
}
