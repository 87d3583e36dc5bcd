# `underway check` passes a program exactly if the loader does, and says what is missing.
# ours: it is our command.
# once: settings do not matter.
. "$SUITE/check.sh"
check() { "$BUILD/bin/underway" check "$@"; }
library() { echo "$2" | cc -shared -fPIC -xc - -o "$1" "${@:3}"; }
program() { echo "$2 int MPI_Initialized(int *); int main(int n) { MPI_Initialized(&n); return $3; }" | cc -xc - -o "$1" -xnone "${@:4}"; }
here=(-L. "-Wl,-rpath,$PWD")

# An MPI that has more than ours.
mkdir other
library other/libmpi.so 'int MPIR_Novel; int MPIX_Novel(void) { return 0; } int MPI_Initialized(int *n) { return *n = 0; }' -Wl,-soname,libmpi.so.12
program data 'extern int MPIR_Novel;' MPIR_Novel -Lother -lmpi
exits 1 check data && has out 'will not load' 'undefined symbol: MPIR_Novel'
exits 127 mpiexec -n 1 ./data
program lazy 'int MPIX_Novel(void);' 'n && MPIX_Novel()' -Lother -lmpi -Wl,-z,lazy
exits 1 check lazy && has out 'will stop if it calls' MPIX_Novel
library libsolver.so 'int MPIX_Novel(void); int solve(void) { return MPIX_Novel(); }' -Lother -lmpi -Wl,-z,now
program deep 'int solve(void);' 'solve()' "${here[@]}" -lsolver -Lother -lmpi
exits 1 check deep && has out 'will not load' 'MPIX_Novel.*libsolver.so'
exits 1 check libsolver.so && has out MPIX_Novel

echo 'NEW { solve; };' >new.map
echo 'OLD { solve; };' >old.map
library libsolver.so 'int solve(void) { return 0; }' -Wl,--version-script=new.map
program versioned 'int solve(void);' 'solve()' "${here[@]}" -lsolver -Lother -lmpi
exits 0 check versioned && has out 'All of them are supported'
exits 0 mpiexec -n 1 ./versioned
library libsolver.so 'int solve(void) { return 0; }' -Wl,--version-script=old.map
exits 1 check versioned && has out 'will not load' 'NEW. not found'
echo junk >libsolver.so
exits 1 check versioned && has out 'will not load' libsolver.so
rm libsolver.so
exits 1 check versioned && has out 'libsolver.so => not found'

program elsewhere '' 0 -Lother -lmpi -Wl,--dynamic-linker=/absent/ld.so
exits 1 check elsewhere && has out '/absent/ld.so => not found'

# A module gets symbols from its host, and checking it runs nothing.
library module.so 'int host(void), MPI_Initialized(int *), creat(const char *, int);
    __attribute__((constructor)) int begin(int n) { return creat("ran", 0600) + host() + MPI_Initialized(&n); }' -Lother -lmpi
exits 0 check module.so
[[ ! -e ran ]] || fail "the module ran"
