! In mpi_f08, an array section with gaps works wherever a buffer does, also after the call has returned. So do large counts.
! ours: MPICH gets several of these wrong.
! ranks: 2
program main
  use mpi_f08
  implicit none
  type point
    integer :: x
    double precision :: weight
  end type
  integer, parameter :: n = 40000
  integer, asynchronous :: a(6, 5, 4), b(6, 5, 4), c(12), wanted(6, 5, 4)
  integer, asynchronous, allocatable :: long(:), other(:)
  integer, pointer :: xs(:)
  type(point), target :: points(3)
  character(len=3), asynchronous :: words(4)
  character :: packed(40)
  type(MPI_Request) :: requests(2)
  type(MPI_Datatype) :: every_other
  type(MPI_Status) :: status
  type(MPI_Win) :: win
  type(MPI_File) :: file
  integer :: rank, peer, i, e, position
  integer(MPI_COUNT_KIND) :: large
  integer(MPI_ADDRESS_KIND) :: first, second

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call check(MPI_SUBARRAYS_SUPPORTED .and. MPI_ASYNC_PROTECTS_NONBLOCKING, 'flags')
  peer = 1 - rank
  a = counting(rank)

  ! Three dimensions, one of them backwards, into another shape.
  b = 0
  call MPI_Irecv(b(2:5, :, 2), 18, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Isend(a(1:6:2, 5:1:-2, 2:4), 18, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  wanted = counting(peer)
  call check(all(reshape(b(2:5, :, 2), [18]) == reshape(wanted(1:6:2, 5:1:-2, 2:4), [18])) .and. count(b /= 0) == 18, 'shapes')

  ! A datatype applies to the section as if it had no gaps. A persistent request reads it anew.
  call MPI_Type_vector(3, 1, 2, MPI_INTEGER, every_other)
  call MPI_Type_commit(every_other)
  call MPI_Recv_init(c(12:1:-2), 1, every_other, peer, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Send_init(a(1, :, 1), 3, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(2))
  do i = 1, 2
    c = 0
    a(1, 1:3, 1) = [1, 2, 3] * i
    call MPI_Startall(2, requests)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call check(all(c == [0, 0, 0, 3, 0, 0, 0, 2, 0, 0, 0, 1] * i), 'datatype')
  end do

  ! The two buffers of a reduction differ.
  long = [(i, i=1, 3 * n)]
  other = [(0, i=1, 2 * n)]
  call MPI_Iallreduce(long(::3), other(2::2), n, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
  call MPI_Wait(requests(1), status)
  call check(all(other(2::2) == 2 * long(::3)) .and. all(other(::2) == 0), 'reduction')
  call MPI_Allreduce(MPI_IN_PLACE, long(::3), n, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  call check(all(long(::3) == other(2::2)) .and. long(2) == 2, 'in place')

  c = 0
  call MPI_Iallgatherv(a(1, 1:3:2, 1), rank + 1, MPI_INTEGER, c(::3), [1, 2], [3, 0], MPI_INTEGER, MPI_COMM_WORLD, requests(1))
  call MPI_Wait(requests(1), status)
  call check(all(c == [2, 0, 0, 6, 0, 0, 0, 0, 0, 2, 0, 0]), 'displacements')

  points = point(rank, 0.5)
  xs => points%x
  words = merge('abc', '---', rank == 0)
  call MPI_Bcast(xs, 3, MPI_INTEGER, 1, MPI_COMM_WORLD)
  call MPI_Ibcast(words(::3), 5, MPI_CHARACTER, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Wait(requests(1), status)
  call check(all(points%x == 1) .and. all(nint(2 * points%weight) == 1), 'component')
  call check(rank == 0 .or. all(words == ['abc', '---', '---', 'ab-']), 'characters')

  b = counting(rank)
  c = 0
  call MPI_Win_create(b, 4_MPI_ADDRESS_KIND * size(b), 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
  call MPI_Win_fence(0, win)
  call MPI_Get(c(::4), 3, MPI_INTEGER, peer, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, win)
  call MPI_Accumulate(a(1, 1:3, 1), 3, MPI_INTEGER, peer, 6_MPI_ADDRESS_KIND, 3, MPI_INTEGER, MPI_SUM, win)
  call MPI_Win_fence(0, win)
  call MPI_Win_free(win)
  call check(all(c(::4) == wanted(1:3, 1, 1)) .and. all(b(1:3, 2, 1) == 1000 * rank + [9, 12, 15]), 'one-sided')

  call MPI_File_open(MPI_COMM_WORLD, 'data', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
  call MPI_File_write_at_all(file, 12_MPI_OFFSET_KIND * rank, a(1, 1:3, 1), 3, MPI_INTEGER, status)
  call MPI_File_iread_at(file, 12_MPI_OFFSET_KIND * rank, c(2::4), 3, MPI_INTEGER, requests(1))
  call MPI_Wait(requests(1), status)
  call MPI_File_close(file)
  call check(all(c(2::4) == [2, 4, 6]), 'file')

  position = 0
  call MPI_Pack(c(2::4), 3, MPI_INTEGER, packed(::2), 20, position, MPI_COMM_WORLD)
  position = 4
  call MPI_Unpack(packed(::2), 20, position, c(3::4), 2, MPI_INTEGER, MPI_COMM_WORLD)
  call check(all(c(3:7:4) == [4, 6]) .and. position == 12, 'packing')
  call MPI_Get_address(c(4::2), first)
  call MPI_Get_address(c(4), second)
  call check(first == second, 'address')

  large = 3
  call MPI_Sendrecv(c(2::4), large, MPI_INTEGER, peer, 0, b(1, :, 4), large + 2, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, status)
  call MPI_Get_count(status, MPI_BYTE, large)
  call check(large == 12 .and. all(b(1, 1:3, 4) == [2, 4, 6]), 'large counts')
  call assumed_size(c)

  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  call MPI_Send(c(::4), 4, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, e)
  call MPI_Error_class(e, i)
  call check(i == MPI_ERR_BUFFER, 'too much for the section')
  call MPI_Win_create(c(::2), 8_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, e)
  call check(e /= MPI_SUCCESS, 'a window with gaps')
  call MPI_Finalize()
contains
  function counting(of)
    integer, intent(in) :: of
    integer :: counting(6, 5, 4), at
    counting = reshape([(1000 * of + at, at=1, 120)], [6, 5, 4])
  end function

  subroutine assumed_size(values)
    integer :: values(2, *)
    values(:, 1:6) = rank
    call MPI_Bcast(values, 12, MPI_INTEGER, 1, MPI_COMM_WORLD)
    call check(all(values(:, 1:6) == 1), 'assumed size')
  end subroutine

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine
end program
