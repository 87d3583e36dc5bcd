! The mpi_f08 module. The build fills in the constants and interfaces, and repeats the marked parts for each type of handle.
module mpi_f08
  use, intrinsic :: iso_c_binding, only: c_ptr
  implicit none
  private :: c_ptr

! EACH HANDLE
  type, bind(C) :: HANDLE
    integer(4) :: MPI_VAL
  end type
  interface operator(==)
    module procedure same_HANDLE
  end interface
  interface operator(/=)
    module procedure other_HANDLE
  end interface
  private :: same_HANDLE, other_HANDLE

! EACH HANDLE
  type, bind(C) :: MPI_Status
    integer(4) :: count_lo, count_hi_and_cancelled, MPI_SOURCE, MPI_TAG, MPI_ERROR
  end type

! CONSTANTS
  integer, parameter :: MPI_STATUS_SIZE = 5, MPI_SOURCE = 3, MPI_TAG = 4, MPI_ERROR = 5
  integer, parameter :: MPI_ADDRESS_KIND = 8, MPI_OFFSET_KIND = 8, MPI_COUNT_KIND = 8, MPI_INTEGER_KIND = 4
  logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .true., MPI_ASYNC_PROTECTS_NONBLOCKING = .true.

  ! The sentinels are those of mpif.h, but for the two that C knows as MPI_F08_STATUS_IGNORE and MPI_F08_STATUSES_IGNORE.
  type(MPI_Status), bind(C, name="MPIR_F08_MPI_STATUS_IGNORE_OBJ"), target :: MPI_STATUS_IGNORE
  type(MPI_Status), bind(C, name="MPIR_F08_MPI_STATUSES_IGNORE_OBJ"), target :: MPI_STATUSES_IGNORE(1)
  integer :: MPI_BOTTOM, MPI_IN_PLACE, MPI_ERRCODES_IGNORE(1), MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1), MPI_BUFFER_AUTOMATIC
  character :: MPI_ARGVS_NULL(1, 1), MPI_ARGV_NULL(1)
  integer, private :: mpif_status_ignore(5), mpif_statuses_ignore(5)
  common /MPIPRIV1/ MPI_BOTTOM, MPI_IN_PLACE, mpif_status_ignore
  common /MPIPRIV2/ mpif_statuses_ignore, MPI_ERRCODES_IGNORE
  common /MPIPRIVC/ MPI_ARGVS_NULL, MPI_ARGV_NULL
  common /MPIFCMB5/ MPI_UNWEIGHTED
  common /MPIFCMB9/ MPI_WEIGHTS_EMPTY
  common /MPIFCMBA/ MPI_BUFFER_AUTOMATIC

  abstract interface
    subroutine MPI_User_function(invec, inoutvec, len, datatype)
      import
      type(c_ptr), value :: invec, inoutvec
      integer :: len
      type(MPI_Datatype) :: datatype
    end subroutine
    subroutine MPI_User_function_c(invec, inoutvec, len, datatype)
      import
      type(c_ptr), value :: invec, inoutvec
      integer(8) :: len
      type(MPI_Datatype) :: datatype
    end subroutine
    subroutine MPI_Comm_copy_attr_function(oldcomm, comm_keyval, extra_state, attribute_val_in, attribute_val_out, flag, ierror)
      import
      type(MPI_Comm) :: oldcomm
      integer :: comm_keyval, ierror
      integer(8) :: extra_state, attribute_val_in, attribute_val_out
      logical :: flag
    end subroutine
    subroutine MPI_Type_copy_attr_function(oldtype, type_keyval, extra_state, attribute_val_in, attribute_val_out, flag, ierror)
      import
      type(MPI_Datatype) :: oldtype
      integer :: type_keyval, ierror
      integer(8) :: extra_state, attribute_val_in, attribute_val_out
      logical :: flag
    end subroutine
    subroutine MPI_Win_copy_attr_function(oldwin, win_keyval, extra_state, attribute_val_in, attribute_val_out, flag, ierror)
      import
      type(MPI_Win) :: oldwin
      integer :: win_keyval, ierror
      integer(8) :: extra_state, attribute_val_in, attribute_val_out
      logical :: flag
    end subroutine
    subroutine MPI_Comm_delete_attr_function(comm, comm_keyval, attribute_val, extra_state, ierror)
      import
      type(MPI_Comm) :: comm
      integer :: comm_keyval, ierror
      integer(8) :: attribute_val, extra_state
    end subroutine
    subroutine MPI_Type_delete_attr_function(datatype, type_keyval, attribute_val, extra_state, ierror)
      import
      type(MPI_Datatype) :: datatype
      integer :: type_keyval, ierror
      integer(8) :: attribute_val, extra_state
    end subroutine
    subroutine MPI_Win_delete_attr_function(win, win_keyval, attribute_val, extra_state, ierror)
      import
      type(MPI_Win) :: win
      integer :: win_keyval, ierror
      integer(8) :: attribute_val, extra_state
    end subroutine
    subroutine MPI_Comm_errhandler_function(comm, error_code)
      import
      type(MPI_Comm) :: comm
      integer :: error_code
    end subroutine
    subroutine MPI_File_errhandler_function(file, error_code)
      import
      type(MPI_File) :: file
      integer :: error_code
    end subroutine
    subroutine MPI_Session_errhandler_function(session, error_code)
      import
      type(MPI_Session) :: session
      integer :: error_code
    end subroutine
    subroutine MPI_Win_errhandler_function(win, error_code)
      import
      type(MPI_Win) :: win
      integer :: error_code
    end subroutine
    subroutine MPI_Grequest_query_function(extra_state, status, ierror)
      import
      integer(8) :: extra_state
      type(MPI_Status) :: status
      integer :: ierror
    end subroutine
    subroutine MPI_Grequest_free_function(extra_state, ierror)
      integer(8) :: extra_state
      integer :: ierror
    end subroutine
    subroutine MPI_Grequest_cancel_function(extra_state, complete, ierror)
      integer(8) :: extra_state
      logical :: complete
      integer :: ierror
    end subroutine
    subroutine MPI_Datarep_extent_function(datatype, extent, extra_state, ierror)
      import
      type(MPI_Datatype) :: datatype
      integer(8) :: extent, extra_state
      integer :: ierror
    end subroutine
    subroutine MPI_Datarep_conversion_function(userbuf, datatype, count, filebuf, position, extra_state, ierror)
      import
      type(c_ptr), value :: userbuf, filebuf
      type(MPI_Datatype) :: datatype
      integer :: count, ierror
      integer(8) :: position, extra_state
    end subroutine
    subroutine MPI_Datarep_conversion_function_c(userbuf, datatype, count, filebuf, position, extra_state, ierror)
      import
      type(c_ptr), value :: userbuf, filebuf
      type(MPI_Datatype) :: datatype
      integer :: ierror
      integer(8) :: count, position, extra_state
    end subroutine
    real(8) function clock()
    end function
    integer(8) function arithmetic(base, disp)
      integer(8), intent(in) :: base, disp
    end function
    integer(8) function difference(addr1, addr2)
      integer(8), intent(in) :: addr1, addr2
    end function
    subroutine control(level)
      integer, intent(in) :: level
    end subroutine
  end interface
  private :: clock, arithmetic, difference, control

  procedure(MPI_Comm_copy_attr_function) :: MPI_COMM_DUP_FN, MPI_COMM_NULL_COPY_FN
  procedure(MPI_Type_copy_attr_function) :: MPI_TYPE_DUP_FN, MPI_TYPE_NULL_COPY_FN
  procedure(MPI_Win_copy_attr_function) :: MPI_WIN_DUP_FN, MPI_WIN_NULL_COPY_FN
  procedure(MPI_Comm_delete_attr_function) :: MPI_COMM_NULL_DELETE_FN
  procedure(MPI_Type_delete_attr_function) :: MPI_TYPE_NULL_DELETE_FN
  procedure(MPI_Win_delete_attr_function) :: MPI_WIN_NULL_DELETE_FN
  procedure(MPI_Datarep_conversion_function) :: MPI_CONVERSION_FN_NULL
  procedure(MPI_Datarep_conversion_function_c) :: MPI_CONVERSION_FN_NULL_C
  procedure(clock) :: MPI_Wtime, MPI_Wtick, PMPI_Wtime, PMPI_Wtick
  procedure(arithmetic) :: MPI_Aint_add, PMPI_Aint_add
  procedure(difference) :: MPI_Aint_diff, PMPI_Aint_diff
  procedure(control) :: MPI_Pcontrol, PMPI_Pcontrol

  interface MPI_F_sync_reg
    subroutine MPI_F_sync_reg_f08ts(buf)
      type(*), dimension(..), asynchronous, target :: buf
    end subroutine
  end interface
! INTERFACES
contains
! EACH HANDLE
  elemental logical function same_HANDLE(a, b)
    type(HANDLE), intent(in) :: a, b
    same_HANDLE = a%MPI_VAL == b%MPI_VAL
  end function

  elemental logical function other_HANDLE(a, b)
    type(HANDLE), intent(in) :: a, b
    other_HANDLE = a%MPI_VAL /= b%MPI_VAL
  end function

! EACH HANDLE
  subroutine MPI_Sizeof(x, size, ierror)
    class(*), intent(in) :: x(..)
    integer, intent(out) :: size
    integer, optional, intent(out) :: ierror
    size = storage_size(x) / 8
    if (present(ierror)) ierror = MPI_SUCCESS
  end subroutine
end module
