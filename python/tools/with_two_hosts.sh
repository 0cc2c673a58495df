#!/bin/bash
# with_two_hosts.sh COMMAND...: run a command whose MPI jobs have their ranks on two hosts in turn.
# Needs root, and Open MPI's or MPICH's mpiexec on PATH.
#
# The hosts are network namespaces with names of their own, joined by a veth pair and to nothing
# else. They share the file system, as a cluster's nodes do, and end with the command.
set -euo pipefail
if [[ ${1-} != --inside ]]; then
    exec unshare --net --uts --pid --fork --kill-child --mount-proc bash "$0" --inside "$@"
fi
shift

home=$(mktemp -d)
trap 'umount "$home"/{net,uts}; rm -rf "$home"' EXIT
printf '127.0.0.1 localhost\n192.0.2.1 host-a\n192.0.2.2 host-b\n' >"$home/hosts"
mount --bind "$home/hosts" /etc/hosts

touch "$home"/{net,uts}
unshare --net="$home/net" --uts="$home/uts" hostname host-b
on_b=(nsenter --net="$home/net" --uts="$home/uts")
hostname host-a
ip link add wire type veth peer name wire netns "$home/net"
set_up='ip link set lo up && ip address add "$0/24" dev wire && ip link set wire up'
sh -c "$set_up" 192.0.2.1
"${on_b[@]}" sh -c "$set_up" 192.0.2.2
# The kernel may take a second to report the link, and libfabric passes over one that is down.
wait_for_link='until ip link show wire | grep -q "state UP"; do sleep 0.05; done'
sh -c "$wait_for_link"
"${on_b[@]}" sh -c "$wait_for_link"

# Stands for ssh, which launchers call as `ssh [OPTION...] HOST COMMAND...`.
cat >"$home/login" <<END
#!/bin/bash
while [[ \$1 == -* ]]; do shift; done
shift
exec ${on_b[*]} sh -c "\$*"
END
chmod +x "$home/login"

if [[ $(mpiexec --version) == *HYDRA* ]]; then
    # UCX sees one kernel, and then finds no way between its namespaces.
    export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=wire MPIR_CVAR_ENABLE_HEAVY_YIELD=1
    options="-hosts host-a,host-b -launcher ssh -launcher-exec $home/login"
else
    export OMPI_MCA_mpi_yield_when_idle=1 # each host takes the cores for its own
    options="--host host-a:64,host-b:64 --map-by node --bind-to none --mca plm_rsh_agent $home/login"
fi
RANKWISE_TEST_TWO_HOSTS=1 RANKWISE_MPIEXEC="mpiexec $options" "$@"
