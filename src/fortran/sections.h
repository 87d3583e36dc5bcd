/* The buffers of mpi_f08, which come as the compiler's array descriptors. One process may have both compilers' code. */
#include <stdint.h>

/* `GFC_ARRAY_DESCRIPTOR` of libgfortran.h, since GCC 8. */
struct gnu_descriptor {
    void *first;
    size_t offset, element;
    int version;
    signed char rank, type;
    short attribute;
    /* The bytes that strides count. It is more than an element for a component of a derived type. */
    ptrdiff_t span;
    struct { ptrdiff_t stride, lower, upper; } axes[];
};

/* `CFI_cdesc_t` of flang's ISO_Fortran_binding.h. Its strides count bytes. */
struct flang_descriptor {
    void *first;
    size_t element;
    int version;
    unsigned char rank, type, attribute, extra;
    struct { ptrdiff_t lower, len, stride; } axes[];
};

/* flang's code for a type is never 0. In gfortran's descriptor, that byte would mean an element of a TiB or more. */
static int is_flangs(const void *given) { return ((const unsigned char *)given)[offsetof(struct flang_descriptor, type)] != 0; }

/* A section with gaps goes to the C function as the marked address of one of these. `abi/frame/section.rs` reads it. */
struct section {
    void *first;
    size_t element, rank;
    struct { ptrdiff_t len, stride; } axes[15];
};

static const uintptr_t SECTION_MARK = (uintptr_t)0xfff5 << 48;

/* Objects that were compiled with MPICH's own module pass these. */
extern int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;

/* Both descriptors begin with the first element's address. */
static void *start_of(const void *given) {
    void *first = *(void *const *)given;
    if (first == &MPIR_F08_MPI_BOTTOM) return MPI_BOTTOM;
    return first == &MPIR_F08_MPI_IN_PLACE ? MPI_IN_PLACE : buffer_of(first);
}

static void read_gnu(const struct gnu_descriptor *given, struct section *section) {
    section->first = given->first, section->element = given->element, section->rank = given->rank;
    for (int axis = 0; axis < given->rank; axis++) {
        section->axes[axis].len = given->axes[axis].upper - given->axes[axis].lower + 1;
        section->axes[axis].stride = given->axes[axis].stride * given->span;
    }
}

static void read_flang(const struct flang_descriptor *given, struct section *section) {
    section->first = given->first, section->element = given->element, section->rank = given->rank;
    for (int axis = 0; axis < given->rank; axis++) {
        section->axes[axis].len = given->axes[axis].len;
        section->axes[axis].stride = given->axes[axis].stride;
    }
}

static void *section_of(const void *given, struct section *section) {
    if (is_flangs(given)) read_flang(given, section);
    else read_gnu(given, section);
    ptrdiff_t dense = section->element;
    int has_gaps = 0;
    for (size_t axis = 0; axis < section->rank; axis++) {
        ptrdiff_t len = section->axes[axis].len;
        /* It is empty, or of assumed size and so contiguous. */
        if (len <= 0 || dense == 0) return start_of(given);
        has_gaps |= len > 1 && section->axes[axis].stride != dense;
        dense *= len;
    }
    return has_gaps ? (void *)((uintptr_t)section | SECTION_MARK) : start_of(given);
}
