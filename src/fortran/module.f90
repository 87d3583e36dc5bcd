! The mpi module. The build fills in the interfaces from src/abi.
module mpi
  implicit none
  include 'mpif.h'
  interface
! INTERFACES
  end interface
contains
  subroutine MPI_Sizeof(x, size, ierror)
    class(*), intent(in) :: x(..)
    integer, intent(out) :: size, ierror
    size = storage_size(x) / 8
    ierror = MPI_SUCCESS
  end subroutine
end module
