# A program gets the face that it was built for, however it names and loads its MPI. One that mixes two is stopped.
# ours: it is our launcher.
# once: settings do not matter.
# shellcheck disable=SC2016
. "$SUITE/check.sh"
. "$SUITE/abi/faces.bash"
underway=$BUILD/bin/underway

cat >work.c <<'END'
#include <mpi.h>
#include <stdio.h>
#include <string.h>
int NAME(void) {
    int size = 0, len, is_up;
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    if (MPI_Initialized(&is_up), !is_up) MPI_Init(0, 0);
    MPI_Comm_size(MPI_COMM_WORLD, &size), MPI_Get_library_version(version, &len);
    printf("%d ranks on %s", size, strstr(version, "Underway ") ?: version);
    return size;
}
END
echo 'int NAME(void), MPI_Finalize(void); int main(void) { return NAME(), MPI_Finalize(); }' >main.c
# As Python does, it names no MPI, and opens its arguments. A name without a slash needs its own search path.
cat >host.c <<'END'
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **words) {
    int (*work)(void), (*finalize)(void) = 0;
    for (int at = 1; at < count; at++) {
        void *module = dlopen(words[at] + (*words[at] == '+'), RTLD_NOW | (*words[at] == '+' ? RTLD_GLOBAL : 0));
        if (!module) return puts(dlerror());
        if ((work = dlsym(module, "work"))) work(), finalize = dlsym(module, "MPI_Finalize");
    }
    return finalize();
}
END
cc host.c -o host -ldl -Wl,-rpath,"$PWD/modules"
# Each original, in which every rank is alone.
mkdir theirs modules
echo 'int ompi_mpi_comm_world[128]; int MPI_Init(void) { return 0; } int MPI_Initialized(int *it) { return *it = 0; }
    int MPI_Comm_size(void *comm, int *size) { return *size = 1, 0; } int MPI_Finalize(void) { return 0; }
    int MPI_Get_library_version(char *text) { return *text = 0; } int PMPI_Get_version(void) { return 0; }' >theirs.c
pinned=("-Wl,--disable-new-dtags,-rpath,$PWD/theirs")
declare -A WORDS=([mpich]=MPICH [standard]=standard [openmpi]="Open MPI")
ran() { same "$(grep -c "^2 ranks on Underway.* the ${WORDS[$1]} ABI" out)" 2; }

for face in "${FACES[@]}"; do
    name=${SONAME[$face]}
    cc -shared -fPIC theirs.c -o "theirs/$name.7" -Wl,-soname,"$name" && ln -s "$name.7" "theirs/$name"
    build "$face" -DNAME=work work.c main.c -o "$face"
    build "$face" -DNAME=work work.c main.c -o "$face-pinned" -no-pie "${pinned[@]}"
    build "$face" -DNAME=work work.c -o "modules/$face.so" -shared -fPIC "${pinned[@]}"
    build "$face" -DNAME="$face" work.c -o "libfor_$face.so" -shared -fPIC "${pinned[@]}"
    for program in "./$face" "./$face-pinned" "./host $face.so" "./host +$PWD/theirs/$name $face.so"; do
        # shellcheck disable=SC2086
        exits 0 mpiexec -n 2 $program && ran "$face"
        exits 0 mpiexec -n 2 sh -c "$program" && ran "$face"
    done
    exits 0 "$underway" check "$face-pinned" && has out "built for the ${WORDS[$face]} ABI .$face-pinned needs $name" 'All of them'
    if command -v mpiexec.hydra >/dev/null; then
        exits 0 mpiexec.hydra -iface lo -n 2 "$underway" exec "./$face-pinned" && ran "$face"
    fi
done

# What names no MPI library calls the face that the process has opened, or else MPICH's.
cc -I"$BUILD/include" -DNAME=work work.c -o modules/bare.so -shared -fPIC
cc -I"$BUILD/include" -DMPI_ABI -DNAME=work work.c -o modules/bare_standard.so -shared -fPIC
sed -i 's/dlsym(module, "MPI_Finalize")/dlsym(dlopen(0, RTLD_NOW), "MPI_Finalize")/' host.c && cc host.c -o bare_host -ldl
exits 0 mpiexec -n 2 ./bare_host modules/bare.so && ran mpich
exits 0 mpiexec -n 2 ./bare_host +libmpi_abi.so.1 modules/bare_standard.so && ran standard
exits 0 mpiexec -n 2 ./bare_host modules/openmpi.so && ran openmpi
# Arguments on the stack, a floating result, and the addresses of functions pass through too.
for test in one_sided environment attributes; do
    cc -I"$BUILD/include" -I"$SUITE" "$SUITE/chapters/$test.c" -Dmain=work -o "modules/$test.so" -shared -fPIC
    echo "#include <dlfcn.h>
        int main(void) { return ((int (*)(void))dlsym(dlopen(\"modules/$test.so\", RTLD_NOW), \"work\"))(); }" | cc -xc - -o late -ldl
    exits 0 mpiexec -n 2 ./late
done

# A script runs programs of several faces, even if it was handed another first.
exits 0 mpiexec -n 2 sh -c './openmpi-pinned; ./standard; ./host openmpi.so >/dev/null; $0' ./mpich-pinned
for face in "${FACES[@]}"; do ran "$face"; done

# Scripts for Open MPI find their place, under our launcher and another.
place='echo $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE/$OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE'
exits 0 mpiexec -n 2 sh -c "$place" && same "$(sort out | xargs)" "0/2/0/2 1/2/1/2"
exits 0 env PMI_RANK=5 PMI_SIZE=7 SLURM_LOCALID=1 SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE='2(x2),3' "$underway" exec sh -c "$place"
same "$(cat out)" 5/7/1/3
exits 0 "$underway" exec ./openmpi && has out '^1 ranks on Underway'
exits 127 "$underway" exec absent && has err 'cannot run absent'

both='for_mpich.so needs libmpi.so.12.*for_openmpi.so needs libmpi.so.40|for_openmpi.so needs libmpi.so.40.*for_mpich.so needs libmpi.so.12'
echo 'int mpich(void), openmpi(void); int main(void) { return mpich() + openmpi(); }' >two.c
cc two.c -o two -L. -lfor_mpich -lfor_openmpi -Wl,-rpath,"$PWD"
exits nonzero mpiexec -n 2 ./two && has err "$both"
exits 1 "$underway" check two && has out "$both"
for how in '' +; do
    exits nonzero mpiexec -n 2 ./host "${how}mpich.so" openmpi.so
    has err 'mpich.so needs libmpi.so.12' 'openmpi.so needs libmpi.so.40'
done
exits nonzero env LD_PRELOAD="$BUILD/lib/libmpi.so.12" ./openmpi-pinned
has err 'the program needs libmpi.so.40.*reached libmpi.so.12'
