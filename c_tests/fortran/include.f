! mpif.h works in fixed form, and MPI_BOTTOM is recognised.
      program main
      implicit none
      include 'mpif.h'
      integer e, rank, type, length(1)
      integer, volatile :: value
      integer(kind=MPI_ADDRESS_KIND) address(1)
      double precision began
      call MPI_INIT(e)
      began = MPI_WTIME()
      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, e)
      value = 5 - rank
      length(1) = 1
      call MPI_GET_ADDRESS(value, address(1), e)
      call MPI_TYPE_CREATE_HINDEXED(1, length, address, MPI_INTEGER,
     &                              type, e)
      call MPI_TYPE_COMMIT(type, e)
      call MPI_BCAST(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD, e)
      if (value .ne. 5 .or. MPI_WTIME() .lt. began) error stop 'wrong'
      call MPI_FINALIZE(e)
      end
