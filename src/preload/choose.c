/* What the launcher preloads. It defines no MPI function, and sees to it that each MPI library that a process names is ours.
 *
 * LD_LIBRARY_PATH does most of that. Against a DT_RPATH there are stand-ins: empty libraries that have an MPI library's
 * soname and need ours. Once one is loaded, the loader takes it for that library. It looks for symbols in ours only after
 * the libraries that the program names, so a profiler among those still sees its calls.
 *
 * A process that starts without MPI may still call it without naming a library, as `ctypes.CDLL(None)` does. It gets the
 * functions of src/codegen/late.rs, which find their face when they are called.
 *
 * The audit interface would be simpler. But with it, large initial-exec thread-local data finds no room, as that of
 * ThreadSanitizer and jemalloc, and before glibc 2.35 every lazily bound call takes the slow way. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MPICH = 1, STANDARD = 2, OPEN_MPI = 4 };

/* As in src/abis.rs. Each face's C library comes first. A set of these has a bit for each. */
static const struct { const char *name; int face; } LIBRARIES[] = {
    {"libmpi.so.12", MPICH},          {"libmpich.so.12", MPICH},
    {"libmpi_abi.so.1", STANDARD},    {"libmpi.so.40", OPEN_MPI},
    {"libmpi_mpifh.so.40", OPEN_MPI}, {"libmpi_usempi_ignore_tkr.so.40", OPEN_MPI},
    {"libmpi_usempif08.so.40", OPEN_MPI}, {"libmpi_cxx.so.40", OPEN_MPI},
};
enum { COUNT = sizeof LIBRARIES / sizeof *LIBRARIES };

/* Fortran's sentinels are known by their addresses. Defined here, they are the same for every module that is opened. */
_Alignas(16) char mpipriv1_[28], mpipriv2_[24], mpiprivc_[2], mpifcmb5_[4], mpifcmb9_[4], mpifcmba_[4],
    MPIR_F08_MPI_STATUS_IGNORE_OBJ[20], MPIR_F08_MPI_STATUSES_IGNORE_OBJ[20], mpi_fortran_bottom_[4], mpi_fortran_in_place_[4],
    mpi_fortran_status_ignore_[24], mpi_fortran_statuses_ignore_[24], mpi_fortran_unweighted_[4], mpi_fortran_weights_empty_[4];

static const char *file_name(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

static int index_of(const char *name) {
    int index = COUNT;
    while (index-- > 0 && strcmp(name, LIBRARIES[index].name) != 0) {}
    return index;
}

static int faces_of(unsigned set) {
    int faces = 0;
    for (int index = 0; index < COUNT; index++) faces |= set >> index & 1 ? LIBRARIES[index].face : 0;
    return faces;
}

/* The C library of the first of these faces. */
static const char *library_of(int faces) {
    for (int index = 0; index < COUNT; index++)
        if (LIBRARIES[index].face & faces) return LIBRARIES[index].name;
    return LIBRARIES[0].name;
}

static const struct link_map *holder(const void *address) {
    Dl_info unused;
    void *map = NULL;
    dladdr1(address, &unused, &map, RTLD_DL_LINKMAP);
    return map;
}

/* The object whose `symbol` a program gets. */
static const struct link_map *definer(const char *symbol) { return holder(dlsym(RTLD_DEFAULT, symbol)); }

/* The path of a file in this library's folder. */
static char *beside(char path[PATH_MAX], const char *prefix, const char *name) {
    const char *own = holder(LIBRARIES)->l_name;
    snprintf(path, PATH_MAX, "%.*s%s%s", (int)(file_name(own) - own), own, prefix, name);
    return path;
}

/* Whether this file lies in our tree's `lib`, or in this library's folder. */
static int is_ours(const char *path) {
    char folder[PATH_MAX], lib[PATH_MAX], real[PATH_MAX];
    if (!realpath(beside(folder, "..", ""), lib) || !realpath(path, real)) return 0;
    const char *rest = strncmp(real, lib, strlen(lib)) == 0 ? real + strlen(lib) : "";
    return *rest == '/' && (rest + 1 == file_name(rest) || strncmp(rest, "/underway/", 10) == 0);
}

/* The library that an object names in place `at`, or null past the last. */
static const char *needed(const struct link_map *object, int at) {
    const char *names = NULL;
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB) /* The loader adds the base where the table is writable. */
            names = (const char *)entry->d_un.d_ptr + (entry->d_un.d_ptr < object->l_addr ? object->l_addr : 0);
    for (const ElfW(Dyn) *entry = object->l_ld; names && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && at-- == 0) return names + entry->d_un.d_val;
    return NULL;
}

/* The MPI libraries at the start: those that the process names, has, has from another MPI, and has a stand-in for. */
static struct { unsigned wanted, loaded, foreign, stood_in; } found;

/* Another library's constructor may call `dlopen` before ours has run. */
static void survey(void) {
    static int is_done;
    if (is_done) return;
    is_done = 1;
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        const char *file = file_name(object->l_name), *name;
        int is_stand_in = strncmp(file, "as-", 3) == 0, index = index_of(file + 3 * is_stand_in);
        if (index >= 0 && is_stand_in) found.stood_in |= 1 << index;
        if (index >= 0 && !is_stand_in) found.loaded |= 1 << index, found.foreign |= !is_ours(object->l_name) << index;
        for (int at = 0; index < 0 && (name = needed(object, at)); at++)
            if (index_of(name) >= 0) found.wanted |= 1 << index_of(name);
    }
}

/* Whether the program gets `symbol` from a library that it names after MPI's, as it may serial stubs of MPI. */
static int is_linked_after_mpi(const char *symbol) {
    const struct link_map *library = definer(symbol);
    const char *name;
    for (int at = 0, after = 0; library && (name = needed(_r_debug.r_map, at)); at++) {
        if (strcmp(name, file_name(library->l_name)) == 0) return after;
        after |= index_of(name) >= 0;
    }
    return 0;
}

/* Whether another MPI comes before ours, and would run each rank as a job of its own. */
static int is_overtaken(void) {
    /* Every MPI defines this function, and no profiler does. */
    const struct link_map *first = definer("PMPI_Get_version");
    if (first && index_of(file_name(first->l_name)) < 0) return 1;
    return is_linked_after_mpi("MPI_Init") || is_linked_after_mpi("MPI_Comm_rank");
}

/* The loader splits LD_PRELOAD at blanks, but looks a bare name up in LD_LIBRARY_PATH. */
static void add(FILE *list, const char *prefix, const char *name) {
    char path[PATH_MAX];
    beside(path, prefix, name);
    fprintf(list, ":%s", strchr(path, ' ') ? file_name(path) : path);
}

/* Sets LD_PRELOAD to what it was before any choice, then `front` if there is one, then these stand-ins. */
static void preload(const char *front, unsigned stand_ins) {
    char *old = strdup(getenv("LD_PRELOAD")), *new = NULL, *rest = old;
    size_t len;
    FILE *list = old ? open_memstream(&new, &len) : NULL;
    if (!list) abort();
    /* What follows this library is a choice, if it is ours. */
    for (char *entry, is_past = 0; (entry = strsep(&rest, ": "));) {
        const char *file = file_name(entry);
        if (*entry && !(is_past && index_of(file + 3 * (strncmp(file, "as-", 3) == 0)) >= 0)) fprintf(list, ":%s", entry);
        is_past |= strcmp(file, file_name(holder(LIBRARIES)->l_name)) == 0;
    }
    if (front) add(list, "../", front);
    for (int index = 0; index < COUNT; index++)
        if (stand_ins >> index & 1) add(list, "as-", LIBRARIES[index].name);
    fclose(list);
    setenv("LD_PRELOAD", new + (len > 0), 1);
    free(new), free(old);
}

/* Where the loader has found the wrong libraries, the program starts again with the right ones preloaded. */
__attribute__((constructor)) static void choose(int count, char **words) {
    (void)count;
    survey();
    int faces = faces_of(found.wanted), is_behind = is_overtaken();
    char late[PATH_MAX];
    if (!faces && !is_behind && !found.loaded) dlopen(beside(late, "", "libunderway-late.so"), RTLD_LAZY | RTLD_GLOBAL);
    /* A wrapper passes the launcher's stand-ins on. */
    if (!getenv("LD_PRELOAD") || (!faces && !is_behind && !found.foreign)) return;
    if (!getenv("UNDERWAY_RESTARTED") && (is_behind || found.foreign & ~found.stood_in || faces_of(found.stood_in) & ~faces)) {
        char program[PATH_MAX] = "";
        int by_symbol = definer("ompi_mpi_comm_world") ? OPEN_MPI : MPICH;
        preload(is_behind ? library_of(faces ? faces : by_symbol) : NULL, found.wanted | found.foreign);
        setenv("UNDERWAY_RESTARTED", "1", 1);
        if (readlink("/proc/self/exe", program, sizeof program - 1) > 0) execv(program, words);
        perror("Underway: cannot start the program again with our MPI library");
        _exit(126);
    }
    /* What this program starts chooses for itself. */
    if (getenv("UNDERWAY_RESTARTED") || found.stood_in) preload(NULL, 0), unsetenv("UNDERWAY_RESTARTED");
}

/* The face that the process last opened by name. */
static _Atomic int opened;

/* Copies the path of the first object that names an MPI library. Its caller holds the loader's list still. */
static int find_user(struct dl_phdr_info *info, size_t size, void *path) {
    (void)info, (void)size;
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        const char *file = file_name(object->l_name), *name;
        for (int at = 0; index_of(file + 3 * (strncmp(file, "as-", 3) == 0)) < 0 && (name = needed(object, at)); at++)
            if (index_of(name) >= 0) return snprintf(path, PATH_MAX, "%s", object->l_name), 1;
    }
    return 1;
}

/* The function that the first module with an MPI library would have got. With no such module, MPICH's is the default. */
void *underway_find_late(const char *name) {
    char path[PATH_MAX];
    beside(path, "../", library_of(opened));
    dl_iterate_phdr(find_user, path);
    void *scope = dlopen(path, RTLD_LAZY), *function = scope ? dlsym(scope, name) : NULL;
    if (!function) fprintf(stderr, "Underway: cannot find %s: %s\n", name, dlerror()), _exit(127);
    return function;
}

typedef void *Opener(const char *, int);

/* Loads the stand-ins, out of the global scope, for a module with a DT_RPATH. Returns the name to open in place of `name`. */
__attribute__((noinline)) static const char *prepare(Opener *open, const char *name) {
    static _Atomic int is_prepared;
    char path[PATH_MAX];
    survey();
    int faces = faces_of(found.loaded);
    /* With no lock, which the loader's own might cross. Doing it twice does no harm. */
    for (int index = 0; !is_prepared && index < COUNT; index++)
        if (!faces || LIBRARIES[index].face & faces) open(beside(path, "as-", LIBRARIES[index].name), RTLD_LAZY | RTLD_LOCAL);
    is_prepared = 1;
    if (strcmp(name, "libmpi.so") == 0) return library_of(faces);
    /* Python and Julia open MPI by its path, behind which lies a name such as libmpi.so.40.30.4. */
    if (!strchr(name, '/') || strncmp(file_name(name), "libmpi", 6) != 0 || !realpath(name, path)) return name;
    for (int index = 0; index < COUNT; index++) {
        size_t len = strlen(LIBRARIES[index].name);
        const char *file = file_name(path);
        if (strncmp(file, LIBRARIES[index].name, len) == 0 && (!file[len] || file[len] == '.')) return LIBRARIES[index].name;
    }
    return name;
}

/* The last call must be a jump, since the loader finds the caller's search path by the return address. */
void *dlopen(const char *name, int mode) {
    Opener *open = (Opener *)dlsym(RTLD_NEXT, "dlopen");
    const struct link_map *caller = holder(__builtin_return_address(0));
    int is_mpi = caller && index_of(file_name(caller->l_name)) >= 0;
    if (name && !is_mpi && caller != holder(LIBRARIES)) {
        name = prepare(open, name);
        int index = index_of(name);
        if (index >= 0) opened = LIBRARIES[index].face;
    }
    return open(name, mode);
}
