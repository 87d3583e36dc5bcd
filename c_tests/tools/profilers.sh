# The launcher gives a program our library, and leaves the profilers that it links or preloads in front of that.
# ours: it is our launcher.
# once: the transport does not matter.
. "$SUITE/check.sh"

cat >tool.c <<'END'
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
int MPI_Barrier(MPI_Comm comm) { return dprintf(1, "barrier\n"), PMPI_Barrier(comm); }
/* Darshan's way */
int MPI_Finalize(void) { return dprintf(1, "finalize\n"), ((int (*)(void))dlsym(RTLD_NEXT, "PMPI_Finalize"))(); }
END
cat >app.c <<'END'
#include <mpi.h>
#include <stdio.h>
int main(void) {
    int size = 0;
    MPI_Init(0, 0), MPI_Comm_size(MPI_COMM_WORLD, &size), MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize() || size != 2;
}
END
# Another MPI, in which every rank is alone.
echo 'int MPI_Init(void) { return 0; } int MPI_Comm_size(int comm, int *size) { return *size = 1, 0; }
    int MPI_Barrier(void) { return 0; } int PMPI_Barrier(void) { return 0; } int MPI_Finalize(void) { return 0; }' >serial.c
echo 'int PMPI_Get_version(void) { return 0; }' | cat serial.c - >other.c
cc -shared -fPIC -I"$BUILD/include" tool.c -o libtool.so -ldl
cc -c -I"$BUILD/include" app.c
here=(-L. "-Wl,--no-as-needed,--disable-new-dtags,-rpath,$PWD")
seen() { exits 0 "$@" && same "$(sort out err | xargs)" "barrier barrier finalize finalize"; }
unseen() { exits 0 "$@" && same "$(cat out err)" ""; }

"$MPICC" app.o -o linked "${here[@]}" -ltool
seen mpiexec -n 2 ./linked
seen mpiexec -n 2 sh -c ./linked
"$MPICC" app.o -o plain
seen mpiexec -n 2 -x LD_PRELOAD="$PWD/libtool.so" ./plain

for name in libmpi.so.12 libmpich.so.12; do
    cc -shared -fPIC other.c -o $name -Wl,-soname,$name
    cc app.o -o pinned "${here[@]}" -ltool ./$name
    seen mpiexec -n 2 ./pinned
    rm $name
done

# Serial stubs that follow MPI stay behind it, and so does an MPI with our ABI and a name of its own.
cc -shared -fPIC serial.c -o libserial.so
cc app.o -o stubbed "${here[@]}" -L"$BUILD/lib" -lmpi -lserial
unseen mpiexec -n 2 ./stubbed
cc -shared -fPIC other.c -o libmpi_vendor.so
cc app.o -o vendor "${here[@]}" -lmpi_vendor
unseen mpiexec -n 2 ./vendor

mkdir "with blank"
cp -a "$BUILD"/{bin,lib} "with blank"
seen "with blank/bin/mpiexec" -n 2 ./linked
unseen "with blank/bin/mpiexec" -n 2 ./vendor

if [[ $MPIFORT ]]; then
    echo 'use mpi; call MPI_Init(i); call MPI_Barrier(MPI_COMM_WORLD, i); call MPI_Finalize(i); end' >app.f90
    for compiler in "$MPIFORT" $(command -v mpifort.mpich); do
        "$compiler" app.f90 -o fortran "${here[@]}" -ltool
        seen mpiexec -n 2 ./fortran
    done
fi

if command -v mpiexec.hydra >/dev/null; then
    unseen mpiexec.hydra -iface lo -genv LD_PRELOAD "$BUILD/lib/libmpi.so.12" -n 2 ./vendor
    seen mpiexec.hydra -iface lo -n 2 "$BUILD/bin/underway" exec ./linked
fi
