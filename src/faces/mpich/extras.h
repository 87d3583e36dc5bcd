/* The entry point of mpi_f08 that has no C function. */
ALIAS(f_sync_reg, f_sync_reg_f08ts)
