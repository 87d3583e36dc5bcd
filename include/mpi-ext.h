/* What programs look for in Open MPI's header of this name. mpi.h declares the functions. */
#ifndef UNDERWAY_MPI_EXT_H
#define UNDERWAY_MPI_EXT_H

#include "mpi.h"

#define OMPI_HAVE_MPI_EXT 1
#define OMPI_HAVE_MPI_EXT_CUDA 1
#define MPIX_CUDA_AWARE_SUPPORT 1

#endif
