"""The names of the options of sbatch, from Slurm 22.05 to 25.11."""

_WITH_VALUE = """
    account acctg-freq array batch bb bbf begin chdir cluster cluster-constraint clusters comment
    constraint container container-id context core-spec cores-per-socket cpu-freq cpus-per-gpu
    cpus-per-task deadline delay-boot dependency distribution error exclude export export-file
    extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task
    gres gres-flags hint input job-name kill-on-invalid-dep licenses mail-type mail-user mcs-label
    mem mem-bind mem-per-cpu mem-per-gpu mincpus network nodefile nodelist nodes ntasks
    ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output partition
    power prefer priority profile qos reservation segment signal sockets-per-node switches
    tasks-per-node thread-spec threads-per-core time time-min tmp tres-bind tres-per-task uid
    wait-all-nodes wckey wrap ntasks-per-tres resources container-type
"""
_OPTIONAL_VALUE = "exclusive get-user-env nice no-kill oom-kill-step propagate requeue resv-ports"
_NO_VALUE = """
    contiguous help hold ignore-pbs no-requeue overcommit oversubscribe parsable quiet reboot
    spread-job stepmgr test-only usage use-min-nodes verbose version wait consolidate-segments
    spread-segments
"""
_SHORT = """
    A:account a:array B:extra-node-info b:begin C:constraint c:cpus-per-task D:chdir d:dependency
    e:error F:nodefile G:gpus H:hold h:help i:input J:job-name k:no-kill L:licenses M:clusters
    m:distribution N:nodes n:ntasks O:overcommit o:output p:partition Q:quiet q:qos S:core-spec
    s:oversubscribe t:time V:version v:verbose W:wait w:nodelist x:exclude
"""
WITH_VALUE = frozenset(_WITH_VALUE.split())
NO_VALUE = frozenset(_NO_VALUE.split())
OPTIONAL_VALUE = frozenset(_OPTIONAL_VALUE.split())
NAMES = sorted(WITH_VALUE | NO_VALUE | OPTIONAL_VALUE)
SHORT = {pair[0]: pair[2:] for pair in _SHORT.split()}
# On an older Slurm, a beginning that these share with one other option still means that option.
_NEWEST = ("consolidate-segments", "spread-segments", "resources", "container-type")
SYNONYMS = {"tasks-per-node": "ntasks-per-node", "cluster": "clusters"}

GPU_OPTIONS = ("gres", "gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket", "tres-per-task")
MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")


def full_name(written: str) -> str:
    """Return the option's usual name. sbatch takes any beginning that fits only one option."""
    fitting = [name for name in NAMES if name.startswith(written)]
    if len(fitting) > 1:
        fitting = [name for name in fitting if name not in _NEWEST]
    name = fitting[0] if len(fitting) == 1 else written
    return SYNONYMS.get(name, name)
