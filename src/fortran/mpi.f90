! The mpi module. The build fills in the interfaces from src/abi.
module mpi
  implicit none
  include 'mpif.h'
  interface
! INTERFACES
    subroutine MPI_F_sync_reg(buf)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: buf
      type(*) :: buf(*)
    end subroutine
  end interface
contains
  subroutine MPI_Sizeof(x, size, ierror)
    class(*), intent(in) :: x(..)
    integer, intent(out) :: size, ierror
    size = storage_size(x) / 8
    ierror = MPI_SUCCESS
  end subroutine
end module
