# A fatal error names the function, the argument and its value, and ends the job.
# ours: the words are ours.
. "$SUITE/check.sh"

says() {
    exits "${3:-nonzero}" mpiexec -n 2 "$PROGRAM" "$1"
    has err "$2"
}
says early 'MPI_Barrier: it was called before MPI_Init'
says late 'MPI_Barrier: it was called after MPI_Finalize'
says rank 'MPI_Send: dest is 7, .*MPI_ERR_RANK'
says overflow 'MPI_Send_c: .* overflow .*MPI_ERR_COUNT'
says mismatch 'MPI_Bcast: a message of 8 bytes .*MPI_ERR_TRUNCATE'
says lacking 'MPIX_Comm_ishrink: .*MPI_ERR_UNSUPPORTED_OPERATION'
says freed 'MPI_Wait: request is 0x.* it has been freed .MPI_ERR_REQUEST'
says abort 'rank 1 .* code 42' 42 && has out 'last words'
says leave 'rank 1 .* without calling MPI_Finalize' 1
