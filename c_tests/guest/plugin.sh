# Looking out for a GPU's driver keeps no plugin loaded.
# ours: it is about how we look.
# once: it has one rank.
. "$SUITE/check.sh"

for value in 1 2; do echo "int value = $value;" | cc -shared -fPIC -xc - -o "$value.so"; done
exits 0 mpiexec -n 1 "$PROGRAM"
