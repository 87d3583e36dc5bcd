# Every C function that has a Fortran form in the standard has one in our library, and a profiling twin.
# ours: the library is ours.
# once: it runs no job.
. "$SUITE/check.sh"
[[ -e $BUILD/lib/libunderwayfort.so.1 ]] || skip "the build has no Fortran"

names() { nm -D --defined-only "$BUILD/lib/$1" | awk '$2 ~ /[TW]/ { print tolower($3) }' | sort; }
names libmpi.so.12 | grep -E '^p?mpi_' | grep -vE 'mpi_(t_|session_set_info)|_(c|fromint|toint|c2f|f2c|c2f08|f082c)$' | sed 's/$/_/' | sort >wanted
has wanted '^mpi_get_$' '^pmpi_send_$'
for library in libunderwayfort.so.1 libmpi_mpifh.so.40; do same "$(comm -23 wanted <(names $library) | xargs)" ""; done

# Programs import these tables from the modules of our 0.2.0 and of Open MPI 5.
exits 0 nm -D --defined-only "$BUILD"/lib/{libunderwayfort.so.1,libmpi_mpifh.so.40}
has out ' __mpi_MOD___vtab__STAR$' ' __mpi_f08_types_MOD___vtab___iso_c_binding_C_ptr$' '_types_MOD___vtab___iso_c_binding_C_funptr$'

# The standard's names for the procedures of mpi_f08 are all defined.
echo 'use mpi_f08; end' >user.f90 && "$MPIFORT" user.f90 -o user
gunzip <"$BUILD/include/mpi_f08.mod" | grep -oE "'p?mpi_\w+_f08(ts)?'" | tr -d "'" | grep -v '^mpi_f08$' | sed 's/$/_/' | sort -u >wanted
has wanted '^mpi_send_c_f08ts_$' '^pmpi_comm_rank_f08_$'
same "$(comm -23 wanted <(names libunderwayfort.so.1) | xargs)" ""
