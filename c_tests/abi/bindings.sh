# Fortran and C++ that were compiled with Open MPI's own modules and header run on our libraries.
# `make test-headers` runs it, with their folders in MODULES and HEADER.
# ours: it runs Open MPI's programs on us.
# once: settings do not matter.
. "$SUITE/check.sh"

link=(-L"$BUILD/lib" -l:libmpi_usempif08.so.40 -l:libmpi_usempi_ignore_tkr.so.40 -l:libmpi_mpifh.so.40 -l:libmpi.so.40)
for source in include.f module.f90 modern.f90; do
    gfortran -w -fallow-argument-mismatch -I"$HEADER" -I"$MODULES" "$SUITE/fortran/$source" -o program "${link[@]}"
    exits 0 mpiexec -n 2 -x LD_BIND_NOW=1 ./program
done
if grep -q mpicxx.h "$HEADER/mpi.h"; then
    c++ -w -I"$HEADER" -I"$HEADER/openmpi" "$SUITE/abi/cxx.cc" -o program "${link[@]}" -l:libmpi_cxx.so.40
    exits 0 mpiexec -n 2 -x LD_BIND_NOW=1 ./program
fi
