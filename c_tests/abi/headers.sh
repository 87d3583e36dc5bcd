# The C headers compile under a project's strictest flags, and MPICH's face imports only what MPICH's libraries have.
# ours: the headers are ours.
# once: it runs no job.
. "$SUITE/check.sh"
needs nm

strict=(-pedantic-errors -Wall -Wextra -Wundef -Wshadow -Wconversion -Wredundant-decls -Wcast-qual -Werror -fsyntax-only)
for header in mpi.h mpi_abi.h mpi-ext.h; do
    printf '%s\n' "#include <$header>" '#include <mpi.h>' \
        'int main(void) { MPI_Status status; return MPI_Comm_c2f(MPI_COMM_WORLD) + MPI_Wait(NULL, &status); }' >user.c
    for wrapper in '' _abi; do
        for standard in c89 c99 c11 c2x; do
            "$BUILD/bin/mpicc$wrapper" -std=$standard "${strict[@]}" -Wstrict-prototypes -Wc++-compat -include stddef.h user.c
        done
        command -v c++ >/dev/null || continue
        for standard in c++98 c++11 c++20; do
            "$BUILD/bin/mpicxx$wrapper" -xc++ -std=$standard "${strict[@]}" -include stddef.h user.c
        done
    done
done

{
    echo '#include <mpi.h>'
    echo 'int convert(MPI_Fint number, MPI_Aint address, char *text) {'
    echo '    MPIO_Request request = MPI_REQUEST_NULL;'
    echo '    number += MPIO_Wait(&request, MPI_STATUS_IGNORE) + sprintf(text, MPI_AINT_FMT_DEC_SPEC, address);'
    for name in {MPI,PMPI}_{Comm,Errhandler,File,Group,Info,Message,Op,Request,Session,Type,Win}; do
        echo "    number = ${name}_c2f(${name}_f2c(number));"
    done
    echo '    return number;'
    echo '}'
} >convert.c
"$MPICC" -Wall -Wextra -Werror -include stdio.h -c convert.c
same "$(nm -u convert.o | grep -oE 'P?MPI\w*' | LC_ALL=C sort | xargs)" "MPI_File_c2f MPI_File_f2c MPI_Wait PMPI_File_c2f PMPI_File_f2c"
