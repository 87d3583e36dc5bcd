! The mpi module. The build fills in the constants and the interfaces, and repeats the marked parts.
module mpi
  ! A handle or status of these types can be passed to code that uses mpi_f08.
  use mpi_f08, only: MPI_Status, operator(==), operator(/=)
! EACH HANDLE
  use mpi_f08, only: HANDLE
! EACH HANDLE
  implicit none
! CONSTANTS
  interface
! INTERFACES
! EACH PREFIX
    real(8) function PREFIX_Wtime()
    end function
    real(8) function PREFIX_Wtick()
    end function
    integer(8) function PREFIX_Aint_add(base, disp)
      integer(8), intent(in) :: base, disp
    end function
    integer(8) function PREFIX_Aint_diff(addr1, addr2)
      integer(8), intent(in) :: addr1, addr2
    end function
    ! Profilers give a meaning to further arguments.
    subroutine PREFIX_Pcontrol(level, second, third)
      integer, intent(in) :: level
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: second, third
      !DIR$ IGNORE_TKR second, third
      type(*), optional :: second(*), third(*)
    end subroutine
    subroutine PREFIX_F_sync_reg(buf)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: buf
      !DIR$ IGNORE_TKR buf
      type(*) :: buf(*)
    end subroutine
! EACH PREFIX
  end interface
contains
  subroutine MPI_Sizeof(x, size, ierror)
    class(*), intent(in) :: x(..)
    integer, intent(out) :: size, ierror
    size = storage_size(x) / 8
    ierror = MPI_SUCCESS
  end subroutine
end module
