/* libmpi_cxx.so.40: what a C++ program imports merely by including the header of Open MPI 4.1. */
#include <mpi.h>

/* An object of any of the classes. */
struct object {
    void *const *methods;
    void *handle;
};

void free_window(struct object *) __asm__("_ZN3MPI3Win4FreeEv");
void free_window(struct object *window) { MPI_Win_free((MPI_Win *)&window->handle); }

void free_datatype(struct object *) __asm__("_ZN3MPI8Datatype4FreeEv");
void free_datatype(struct object *datatype) { MPI_Type_free((MPI_Datatype *)&datatype->handle); }

/* The constructor of an abstract class. That of the derived class sets the methods. */
void construct_comm(struct object *) __asm__("_ZN3MPI4CommC2Ev");
void construct_comm(struct object *comm) { comm->handle = MPI_COMM_NULL; }

/* The program holds this table, since the methods are inline. They follow two other words. */
extern void *const datatype_table[] __asm__("_ZTVN3MPI8DatatypeE") __attribute__((weak));

void ompi_mpi_cxx_op_intercept(void *input, void *inout, int *len, MPI_Datatype *datatype,
                               void (*function)(void *, void *, int, struct object *)) {
    function(input, inout, *len, &(struct object){datatype_table + 2, *datatype});
}
