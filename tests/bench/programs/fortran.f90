! Cases that go through the module mpi_f08, timed by the C harness.
module fortran_cases
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none

  integer(c_int), bind(c) :: rank, peer

  interface
    integer(c_long) function next_batch(operations) bind(c)
      import
      integer(c_int), value :: operations
    end function

    subroutine expect(right) bind(c)
      import
      integer(c_int), value :: right
    end subroutine
  end interface

contains

  function numbers(bytes, seed)
    integer(c_size_t), intent(in) :: bytes
    integer, intent(in) :: seed
    double precision :: numbers(bytes / 8)
    integer :: i
    numbers = [(2 * i + seed, i = 1, size(numbers))]
  end function

  subroutine expect_equal(found, right)
    double precision, intent(in) :: found(:), right(:)
    call expect(merge(1, 0, all(found == right)))
  end subroutine

  ! Whether there is another turn. `left` starts at 0, and counts down each batch.
  logical function timed(left, operations)
    integer(c_long), intent(inout) :: left
    integer, intent(in) :: operations
    if (left == 0) left = next_batch(operations)
    timed = left > 0
    if (timed) left = left - 1
  end function

  subroutine ping_pong(bytes, stride)
    integer(c_size_t), intent(in) :: bytes
    integer, intent(in) :: stride
    double precision, allocatable :: out(:), in(:)
    integer(c_long) :: left
    integer :: n
    n = int(bytes / 8)
    allocate (out(n * stride), in(n * stride), source=0d0)
    out(::stride) = numbers(bytes, rank)
    left = 0
    if (stride == 1) then
      do while (timed(left, 2))
        if (rank == 0) call MPI_Send(out, n, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD)
        call MPI_Recv(in, n, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
        if (rank == 1) call MPI_Send(out, n, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD)
      end do
    else
      do while (timed(left, 2))
        if (rank == 0) call MPI_Send(out(::stride), n, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD)
        call MPI_Recv(in(::stride), n, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
        if (rank == 1) call MPI_Send(out(::stride), n, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD)
      end do
    end if
    call expect_equal(in(::stride), numbers(bytes, peer))
  end subroutine

  subroutine f08_latency(bytes) bind(c)
    integer(c_size_t), value :: bytes
    call ping_pong(bytes, 1)
  end subroutine

  subroutine f08_section(bytes) bind(c)
    integer(c_size_t), value :: bytes
    call ping_pong(bytes, 3)
  end subroutine

  subroutine f08_exchange(bytes) bind(c)
    integer(c_size_t), value :: bytes
    double precision, allocatable, asynchronous :: out(:), in(:)
    type(MPI_Request) :: requests(2)
    integer(c_long) :: left
    allocate (out(bytes / 8), in(bytes / 8), source=0d0)
    out(:) = numbers(bytes, rank)
    left = 0
    do while (timed(left, 1))
      call MPI_Irecv(in, size(in), MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, requests(1))
      call MPI_Isend(out, size(out), MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, requests(2))
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    end do
    call expect_equal(in, numbers(bytes, peer))
  end subroutine

  subroutine f08_allreduce(bytes) bind(c)
    integer(c_size_t), value :: bytes
    double precision, allocatable :: own(:), sums(:)
    integer(c_long) :: left
    allocate (own(bytes / 8), sums(bytes / 8), source=0d0)
    own(:) = numbers(bytes, rank)
    left = 0
    do while (timed(left, 1))
      call MPI_Allreduce(own, sums, size(own), MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
    end do
    call expect_equal(sums, own + numbers(bytes, peer))
  end subroutine

end module
