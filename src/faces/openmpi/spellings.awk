# Reads the output of nm, and writes a linker script. It gives each entry point of mpif.h the other names that it has in
# Open MPI: those that other Fortran compilers use, and those that profilers wrap.
$2 == "T" && $3 ~ /^p?mpix?_.*[^_]_$/ && $3 !~ /_f08_$|sizeof/ {
    name = substr($3, 1, length($3) - 1)
    cut = index(name, "_") + 1
    mixed = toupper(substr(name, 1, cut)) substr(name, cut + 1)
    count = split(name " " name "__ " toupper(name) " " mixed "_f " mixed "_f08", names)
    if (name ~ /^mpi/) names[++count] = "o" name "_f"
    for (at = 1; at <= count; at++) print names[at] " = " $3 ";"
}
