# Meson takes our wrappers for every language, as MPI 3 or later, although the system has an MPI too.
# ours: they are our wrappers.
# once: the transport does not matter.
. "$SUITE/check.sh"
needs meson ninja c++
[[ $MPIFORT ]] || skip "the build has no Fortran"

printf '#include <mpi.h>\nint main(void) { return MPI_Init(0, 0) || MPI_Finalize() || !UNDERWAY; }\n' | tee main.c >main.cpp
echo "include 'mpif.h'
call MPI_Init(i); call MPI_Bcast(x, 1, MPI_REAL, 0, MPI_COMM_WORLD, i); call MPI_Bcast(j, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, i)
call MPI_Finalize(i); end" >main.f90
cat >meson.build <<'END'
project('user', 'c', 'cpp', 'fortran')
foreach language, source : {'c': 'main.c', 'cpp': 'main.cpp', 'fortran': 'main.f90'}
  executable(language, source, dependencies: dependency('mpi', language: language, version: '>=3', method: 'config-tool'))
endforeach
END
# Meson asks every name that it knows, and takes the highest version. This stands for Open MPI's mpiCC.
mkdir system
printf '#!/bin/sh\necho 5.0.0\n' >system/mpiCC
chmod +x system/mpiCC
PATH=$BUILD/bin:$PWD/system:$PATH exits 0 env -u MPICC meson setup made
exits 0 ninja -C made
for program in c cpp fortran; do
    exits 0 ldd made/$program && has out "$BUILD/lib/libmpi.so.12"
    exits 0 mpiexec -n 2 made/$program
done
