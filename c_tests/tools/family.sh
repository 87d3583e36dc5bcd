# The texts by which tools tell an MPI's family follow their rules, and name Underway. The man pages list the options.
# ours: the texts are ours.
# once: settings do not matter.
. "$SUITE/check.sh"
. "$SUITE/abi/faces.bash"

exits 0 mpiexec --version && has out Underway HYDRA MPICH && lacks out 'Open MPI|OpenRTE|Intel'
exits 0 "$BUILD/bin/mpichversion" && has out '^MPICH Version: +5\.0\.0 .*Underway' '^MPICH Device: '
exits 0 "$BUILD/bin/ompi_info" --version && has out '^Open MPI v5\.0\.0$' Underway
exits 0 "$BUILD/bin/ompi_info" --parsable --all && has out '^package:Underway' ':mpi_built_with_cuda_support:value:true$'

cat >version.c <<'END'
#include <mpi.h>
#include <stdio.h>
int main(void) {
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(text, &length);
    return printf("%s%s %d\n", text, UNDERWAY_VERSION, UNDERWAY_NUMVERSION) < 0;
}
END
read -r _ release < <("$BUILD/bin/underway" --version)
IFS=. read -r major minor patch <<<"$release"
declare -A FIRST=([mpich]=$'^MPICH Version:\t5\\.0\\.0Underway$' [standard]='^Underway ' [openmpi]='^Open MPI v5\.0\.0, .*Underway')
for face in "${FACES[@]}"; do
    build "$face" version.c -o version && exits 0 mpiexec ./version
    has out "^$release $((major * 10000 + minor * 100 + patch))$" && head -n 1 out >first && has first "${FIRST[$face]}"
done

exits 0 mpiexec --help && has out '^  -stdin, -s RANKS '
exits 0 "$BUILD/bin/underway" manual mpiexec && has out '^\.TH MPIEXEC 1' 'stdin, ' HYDRA_HOST_FILE
exits 0 "$BUILD/bin/underway" manual mpicc && has out showme
exits 0 "$BUILD/bin/underway" manual underway && has out 'status PID'
exits 2 "$BUILD/bin/underway" manual other
