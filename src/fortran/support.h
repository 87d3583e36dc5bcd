/* What the Fortran entry points share: indices, strings, and the names of each function. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static void count_from_one(int *indices, int count, int error) {
    for (int at = 0; at < count && (error == MPI_SUCCESS || error == MPI_ERR_IN_STATUS); at++)
        indices[at] += indices[at] >= 0;
}

/* NAME_c is an array's handles as C has them. If there is no memory for them it is null, which MPI reports. */
#define ARRAY_IN(Handle, Sort, name, length) \
    long name##_n = (length); \
    Handle name##_few[32], *name##_c = name##_n <= 32 ? name##_few : malloc(name##_n * sizeof(Handle)); \
    name##_few[0] = 0; \
    for (long at = 0; name##_c && at < name##_n; at++) name##_c[at] = PMPI_##Sort##_f2c(name[at]);
#define ARRAY_OUT(Sort, name, is_written) \
    for (long at = 0; is_written && name##_c && at < name##_n; at++) name[at] = PMPI_##Sort##_c2f(name##_c[at]); \
    if (name##_c != name##_few) free(name##_c);

/* A C copy without the blanks around it, for the caller to free. MPI reports a null pointer. */
static char *trimmed(const char *text, size_t len) {
    while (len > 0 && text[len - 1] == ' ') len--;
    while (len > 0 && *text == ' ') text++, len--;
    return strndup(text, len);
}

/* A result that still starts with UNSET was not stored, and leaves the Fortran string alone. */
enum { LONGEST_TEXT = MPI_MAX_LIBRARY_VERSION_STRING, UNSET = 1 };

static void pad(char *into, size_t room, const char *text) {
    size_t len = strnlen(text, room);
    if (*text == UNSET) return;
    memcpy(into, text, len);
    memset(into + len, ' ', room - len);
}

/* Defines mpi_NAME_ and pmpi_NAME_. In the body, C(Name) is the C function with the same prefix. */
#define C(name) (profiled ? MPI_##name : PMPI_##name)
#define FUNCTION(type, name, parameters, ...) \
    type mpi_##name##_ parameters { const int profiled __attribute__((unused)) = 1; __VA_ARGS__ } \
    type pmpi_##name##_ parameters { const int profiled __attribute__((unused)) = 0; __VA_ARGS__ }
/* In mpi_f08, `ierror` is optional. */
#define ENTRY(name, parameters, ...) FUNCTION(void, name, parameters, int unwanted; if (!ierror) ierror = &unwanted; __VA_ARGS__)
#define SYMBOL_ALIAS(name, twin) extern __typeof__(name) twin __attribute__((alias(#name)));
#define ALIAS(name, twin) SYMBOL_ALIAS(mpi_##name##_, mpi_##twin##_) SYMBOL_ALIAS(pmpi_##name##_, pmpi_##twin##_)

/* These have a callback be given a handle's number, and all else by reference. */
int MPII_Op_set_fortran(MPI_Op), MPII_Errhandler_set_fortran(MPI_Errhandler), MPII_Grequest_set_lang_f77(MPI_Request);
