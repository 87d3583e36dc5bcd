# Every C function that has a Fortran form in the standard has one in our library, and a profiling twin.
# ours: the library is ours.
# once: it runs no job.
. "$SUITE/check.sh"
[[ -e $BUILD/lib/libunderwayfort.so.1 ]] || skip "the build has no Fortran"

names() { nm -D --defined-only "$BUILD/lib/$1" | awk '$2 ~ /[TW]/ { print tolower($3) }' | sort; }
names libmpi.so.12 | grep -E '^p?mpi_' | grep -vE 'mpi_(t|abi)_|_(c|fromint|toint|(c|f|f08)2(c|f|f08))$' | sed 's/$/_/' | sort >wanted
has wanted '^mpi_get_$' '^pmpi_send_$'
same "$(comm -23 wanted <(names libunderwayfort.so.1) | xargs)" ""
