/* The buffers of mpi_f08, which come as gfortran's descriptors (`GFC_ARRAY_DESCRIPTOR` of libgfortran.h, since GCC 8). */
#include <stdint.h>

struct descriptor {
    void *first;
    size_t offset, element;
    int version;
    signed char rank, type;
    short attribute;
    /* The bytes that strides count. It is more than an element for a component of a derived type. */
    ptrdiff_t span;
    struct { ptrdiff_t stride, lower, upper; } axes[];
};

/* A section with gaps goes to the C function as the marked address of one of these. `abi/frame/section.rs` reads it. */
struct section {
    void *first;
    size_t element, rank;
    struct { ptrdiff_t len, stride; } axes[15];
};

static const uintptr_t SECTION_MARK = (uintptr_t)0xfff5 << 48;

/* Objects that were compiled with MPICH's own module pass these. */
extern int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;

static void *start_of(const struct descriptor *given) {
    if (given->first == &MPIR_F08_MPI_BOTTOM) return MPI_BOTTOM;
    return given->first == &MPIR_F08_MPI_IN_PLACE ? MPI_IN_PLACE : buffer_of(given->first);
}

static void *section_of(const struct descriptor *given, struct section *section) {
    ptrdiff_t dense = given->element;
    int has_gaps = 0;
    for (int axis = 0; axis < given->rank; axis++) {
        ptrdiff_t len = given->axes[axis].upper - given->axes[axis].lower + 1, stride = given->axes[axis].stride * given->span;
        /* It is empty, or of assumed size and so contiguous. */
        if (len <= 0 || dense == 0) return start_of(given);
        has_gaps |= len > 1 && stride != dense;
        section->axes[axis].len = len, section->axes[axis].stride = stride;
        dense *= len;
    }
    if (!has_gaps) return start_of(given);
    section->first = given->first, section->element = given->element, section->rank = given->rank;
    return (void *)((uintptr_t)section | SECTION_MARK);
}
