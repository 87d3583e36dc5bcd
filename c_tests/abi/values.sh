# Every constant, size and offset is the same under a face's original header, and the face exports all that it declares.
# Without ABI and HEADER, that is the header of the installed MPICH.
# ours: it compares us with another MPI.
# once: settings do not matter.
. "$SUITE/check.sh"
. "$SUITE/abi/faces.bash"
face=${ABI:-mpich}
[[ ${HEADER:-} ]] || { needs mpicc.mpich && HEADER=$(mpicc.mpich -show | sed -E 's/.* -I([^ ]*).*/\1/'); }
read -ra ours <<<"${INCLUDE[$face]}"
theirs=(-I"$HEADER" "${ours[@]:1}")

cc "${theirs[@]}" -E -dD -include mpi.h -xc /dev/null >header
# The versions are the original's own. It may be configured without a type, and Open MPI's null callbacks are functions.
cc "${ours[@]}" -E -dM -include mpi.h -xc /dev/null | grep -oP '^#define \KO?MPI_\w+(?= +[^ ])' | sort -u |
    comm -12 - <(grep -ow 'O\?MPI_[A-Z0-9_]*' header | sort -u) | grep -vE '^MPI_(SUB)?VERSION$|^MPI_ABI$' >names
grep -E '^#define MPI_\w+ .*(MPI_DATATYPE_NULL|0x0c000000|REMOVED|OMPI_C_\w*NULL)' header | grep -oP '^#define \K\w+' |
    grep -vx MPI_DATATYPE_NULL >absent || true
{
    printf '%s\n' '#include <mpi.h>' '#include <stddef.h>' '#include <stdio.h>' \
        '#define SHOW(it) fprintf(file, "%s %ld\n", #it, (long)(it));' 'void NAME(FILE *file) {'
    grep -vxFf absent names | sed 's/.*_FMT_.*/fputs(& "\\n", file);/; t; s/.*/SHOW(&)/'
    for type in Aint Count Offset Comm Datatype Errhandler File Group Info Message Op Request Win Status; do
        echo "SHOW(sizeof(MPI_$type)) SHOW(_Alignof(MPI_$type))"
    done
    for field in SOURCE TAG ERROR; do echo "SHOW(offsetof(MPI_Status, MPI_$field))"; done
    echo '}'
} >values.c
# Some values are addresses, so one process shows both.
echo '#include <stdio.h>
    void ours(FILE *), theirs(FILE *); int main(void) { ours(stdout), theirs(stderr); }' >main.c
cc "${theirs[@]}" -w -DNAME=theirs -c values.c -o theirs.o
build "$face" -DNAME=ours values.c main.c theirs.o -o values -Wl,-rpath,"$BUILD/lib"
exits 0 ./values
(($(wc -l <out) > 250)) || fail "too few values"
mv out ours && mv err theirs
diff ours theirs || fail "values differ"

cc "${theirs[@]}" -aux-info declared -fsyntax-only -include mpi.h -xc /dev/null
{ grep -oP 'extern [^(]*\b\KP?MPI_\w+(?= \()' declared; grep -oP '^ *extern\b[^(]*\b\K\w+(?=;)' header; } | sort -u >wanted
has wanted '^PMPI_Send$'
nm -D --defined-only -S "$BUILD/lib/${SONAME[$face]}" >exports
same "$(awk '{ print $NF }' exports | sort | comm -23 wanted - | xargs)" ""

# An executable takes a copy of each object, and the loader warns if ours has another size than the original's.
if [[ ${ORIGINAL:-} ]]; then
    sizes() { awk '$3 ~ /[BDR]/ { print $4, $2 }' | sort | join - wanted; }
    diff <(sizes <exports) <(nm -D --defined-only -S "$ORIGINAL" | sizes) || fail "sizes differ"
fi
