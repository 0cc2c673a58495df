#!/bin/bash
# with_slurm.sh COMMAND...: run a command beside a private Slurm of two nodes. Needs root.
#
# The daemons live in namespaces of their own with loopback alone, so they meet no other Slurm,
# nothing reaches them, and they end with the command.
set -euo pipefail
if [[ ${1-} != --inside ]]; then
    exec unshare --net --uts --pid --fork --kill-child --mount-proc bash "$0" --inside "$@"
fi
shift

ip link set lo up
# getaddrinfo resolves nothing for Slurm on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
chmod 755 "$home"
mkdir "$home"/{state,node1,node2}

echo "127.0.0.1 localhost node1 node2" >"$home/hosts"
mount --bind "$home/hosts" /etc/hosts

mungekey --create --keyfile "$home/munge.key"
munged --force --key-file "$home/munge.key" --socket "$home/munge.socket" \
    --pid-file "$home/munge.pid" --log-file "$home/munge.log" --seed-file "$home/munge.seed"

export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=rankwise
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmctldPidFile=$home/slurmctld.pid
SlurmctldLogFile=$home/slurmctld.log
SlurmdSpoolDir=$home/%n
SlurmdPidFile=$home/%n.pid
SlurmdLogFile=$home/%n.log
TmpFS=$home/%n
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=2
MailProg=/bin/true
NodeName=node[1-2] NodeAddr=127.0.0.1 Port=[16818-16819] CPUs=8
PartitionName=all Nodes=ALL Default=YES
END
slurmctld
for node in node1 node2; do
    # Open MPI names its shared memory after the host, so each node needs a name of its own.
    unshare --uts sh -c 'hostname "$0" && slurmd -N "$0"' $node
done
export OMPI_MCA_btl_tcp_if_include=127.0.0.1/8

for _ in $(seq 60); do
    if [[ $(sinfo --noheader --states idle --format %D) == 2 ]]; then
        RANKWISE_TEST_SLURM=1 "$@"
        exit
    fi
    sleep 0.5
done
echo "Slurm did not start:" >&2
tail "$home"/*.log >&2
exit 1
