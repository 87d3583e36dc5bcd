/* The entry point of mpi_f08 that has no C function. */
ALIAS(f_sync_reg, f_sync_reg_f08ts)

/* gfortran's table for class(*). It is now mpi_f08's, but programs that were built with the mpi module of 0.2.0 import it. */
__attribute__((weak)) struct { int hash; size_t size; void *procedures[5]; } __mpi_MOD___vtab__STAR = {0, 8, {0}};
