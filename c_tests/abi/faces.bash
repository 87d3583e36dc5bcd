# shellcheck shell=bash
# For shell tests that build programs for each face.
FACES=(mpich standard openmpi)
declare -A SONAME=([mpich]=libmpi.so.12 [standard]=libmpi_abi.so.1 [openmpi]=libmpi.so.40)
declare -A INCLUDE=([mpich]="-I$BUILD/include" [standard]="-I$BUILD/include -DMPI_ABI" [openmpi]="-I$BUILD/tests/include")
export FACES

# build FACE ARGUMENTS...: compiles and links for that face, with no search path of ours.
build() {
    local flags
    read -ra flags <<<"${INCLUDE[$1]}"
    cc "${flags[@]}" -I"$SUITE" "${@:2}" -L"$BUILD/lib" -l:"${SONAME[$1]}"
}
