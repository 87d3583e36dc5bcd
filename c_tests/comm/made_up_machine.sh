# Splits follow sysfs on a machine that has a socket for each CPU.
# ours: see hardware.c.
# once: it needs one node.
. "$SUITE/check.sh"
needs unshare
(($(nproc) > 1)) || skip "there is only one CPU"
unshare -rm mount --bind . /sys/devices/system/cpu 2>/dev/null || skip "there are no mount namespaces"

mkdir machine
cp /sys/devices/system/cpu/{online,possible} machine
for folder in /sys/devices/system/cpu/cpu[0-9]*; do
    cpu=${folder##*cpu}
    mkdir -p machine/cpu"$cpu"/{topology,node"$cpu"}
    echo "$cpu" | tee machine/cpu"$cpu"/{topology/{core,thread}_siblings_list,node"$cpu"/cpulist} >/dev/null
done
"$MPICC" -D_GNU_SOURCE -I"$SUITE" "$SUITE/comm/hardware.c" -o hardware
exits 0 mpiexec -n 4 unshare -rm sh -c 'mount --bind machine /sys/devices/system/cpu && exec ./hardware'
has out '^a socket has 2$' '^hwloc://Package has 2$'
