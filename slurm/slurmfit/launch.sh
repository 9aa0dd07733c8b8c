# shellcheck shell=bash
# Runs a program on every node of the job, passes Slurm's warning on to it, and requeues the job
# if it stopped unfinished (Episodes 8 and 10). The job script needs these lines:
#   #SBATCH --requeue --open-mode=append --signal=B:USR1@120
#   source slurmfit/launch.sh python -u train.py "$@"

# From here we act on failures ourselves. With -e, a failing ~/.bash_logout would also spoil `exit`.
set +e
restarts=${SLURM_RESTART_COUNT:-0}

# Run by hand, SLURM_JOB_ID may be your Jupyter session's, which must not be requeued.
unset SLURMFIT_JOB_NAME SLURMFIT_REQUEUE_FILE
if [[ $0 == */slurm_script ]]; then
    export SLURMFIT_JOB_NAME=$SLURM_JOB_NAME
    # In this file, the program says where its run keeps a copy of its code.
    export SLURMFIT_REQUEUE_FILE=$PWD/.slurmfit-$SLURM_JOB_ID
    ((restarts > 0)) || rm -f "$SLURMFIT_REQUEUE_FILE"
fi

# A requeued job runs that copy, because the program may have been edited while the job waited.
if [[ -f ${SLURMFIT_REQUEUE_FILE:-} ]]; then
    { read -r replay && read -r copy && read -r program; } <"$SLURMFIT_REQUEUE_FILE"
    for ((place = 2; place <= $#; place++)); do
        word_before=${*:place-1:1}
        if [[ ${!place} == "$program" && ($word_before == *python* || $word_before == -?) ]]; then
            [[ -d $copy ]] && set -- "${@:1:place-1}" "$replay" "$copy" "${@:place}"
            break
        fi
    done
fi

if ((${SLURM_JOB_NUM_NODES:-1} > 1)); then
    unset http_proxy https_proxy grpc_proxy # or the workers would call each other through the proxy
    # Without --kill-on-bad-exit, the others could wait for a dead worker until the time limit.
    set -- srun --kill-on-bad-exit=1 --label --export=ALL \
        --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" "$@"
fi

# Bash runs no trap while a command is in the foreground, so the program goes in the background.
"$@" &
pid=$!
warned=
trap 'warned=1; echo "Signal received: asking Python to save."; kill -USR1 "$pid" 2>/dev/null' \
    USR1 TERM INT

# A signal that interrupts `wait` can lose the status, so call it only once the program has gone.
while kill -0 "$pid" 2>/dev/null; do sleep 0.2; done
trap '' USR1 TERM INT
wait "$pid"
status=$?

# 75 means saved but not finished. Above 128, the signal came before the program could catch it.
[[ $warned ]] && ((status > 128)) && status=75
[[ ${SLURMFIT_REQUEUE_FILE:-} ]] || exit "$status"
if ((status != 75)); then
    # After a kill from outside, such as preemption, Slurm itself may requeue the job.
    ((status > 128)) || rm -f "$SLURMFIT_REQUEUE_FILE"
    exit "$status"
fi

job=$SLURM_JOB_ID # in an array, the array's own number alone would name every task
[[ ${SLURM_ARRAY_JOB_ID:-} ]] && job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
state=$(squeue --noheader --jobs "$job" --format "%T %r")
if [[ $state != RUNNING* && $state != *TimeLimit ]]; then
    echo "The job was cancelled or preempted, so it does not requeue itself."
elif ((restarts >= ${MAX_RESTARTS:=5})); then
    echo "Not finished after $restarts restarts, which is the limit. Submit again to carry on."
    rm -f "$SLURMFIT_REQUEUE_FILE"
else
    echo "Requeueing: restart $((restarts + 1)) of at most $MAX_RESTARTS."
    scontrol requeue "$job" || echo "Slurm refused to requeue. Submit again to carry on."
fi
exit "$status"
