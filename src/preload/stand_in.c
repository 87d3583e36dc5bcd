/* What the launcher preloads in place of our library, once for each soname that MPICH's library has.
 *
 * A stand-in defines no symbol and needs the real library. The loader takes it for the program's MPI, whatever a
 * DT_RPATH says, and yet looks for symbols in the real one only after the libraries that the program names. So a
 * profiler among those sees its calls. The audit interface would keep the order exactly, but with it ThreadSanitizer's
 * and LeakSanitizer's libraries find no room for their thread-local data. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The object whose `symbol` a program gets. */
static const struct link_map *definer(const char *symbol) {
    Dl_info unused;
    void *map = NULL;
    dladdr1(dlsym(RTLD_DEFAULT, symbol), &unused, &map, RTLD_DL_LINKMAP);
    return map;
}

/* Whether the program gets `symbol` from a library that it names after MPICH's, as it may serial stubs of MPI. */
static int is_linked_after_mpi(const char *symbol) {
    const struct link_map *program = _r_debug.r_map, *library = definer(symbol);
    const char *names = NULL, *file = library ? strrchr(library->l_name, '/') : NULL;
    int after = 0;
    for (const ElfW(Dyn) *entry = program->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB) /* The loader adds the base where the table is writable. */
            names = (const char *)entry->d_un.d_ptr + (entry->d_un.d_ptr < program->l_addr ? program->l_addr : 0);
    for (const ElfW(Dyn) *entry = program->l_ld; names && file && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_NEEDED) continue;
        const char *name = names + entry->d_un.d_val;
        if (strcmp(name, file + 1) == 0) return after;
        after |= strcmp(name, "libmpi.so.12") == 0 || strcmp(name, "libmpich.so.12") == 0;
    }
    return 0;
}

/* Another MPI that came before ours would run each rank as a job of its own. The program then starts again, with our
 * library itself preloaded. */
__attribute__((constructor)) static void overtake_other_mpi(int count, char **words) {
    (void)count;
    const struct link_map *ours = definer("MPIR_Underway");
    const char *preload = getenv("LD_PRELOAD"), *entry = preload ? strstr(preload, "as-libmpi") : NULL;
    if (!ours || !entry || strstr(preload, "libmpi.so.12")) return;
    /* Every MPI defines this function, and no profiler does. */
    int is_first = definer("PMPI_Get_version") == ours && !definer("ompi_mpi_comm_world");
    if (is_first && !is_linked_after_mpi("MPI_Init") && !is_linked_after_mpi("MPI_Comm_rank")) return;

    while (entry > preload && !strchr(": ", entry[-1])) entry--;
    /* The loader splits the list at blanks, but looks a bare name up in LD_LIBRARY_PATH. */
    const char *library = strchr(ours->l_name, ' ') ? "libmpi.so.12" : ours->l_name;
    char program[PATH_MAX] = "", *longer;
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
    if (asprintf(&longer, "%.*s%s:%s", (int)(entry - preload), preload, library, entry) < 0) return;
    setenv("LD_PRELOAD", longer, 1);
    free(longer);
    execv(program, words);
}
