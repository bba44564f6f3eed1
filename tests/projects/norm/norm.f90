! BLAS gives the length of a vector, and libgfortran prints it.
module lengths
  implicit none
contains
  subroutine length(n, x, text)
    integer, intent(in) :: n
    double precision, intent(in) :: x(n)
    character(len=8), intent(out) :: text
    double precision, external :: dnrm2
    write (text, '(F8.3)') dnrm2(n, x, 1)
  end subroutine
end module
