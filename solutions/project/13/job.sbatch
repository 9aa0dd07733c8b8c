#!/bin/bash -l
# Submit from the project's folder:  sbatch job.sbatch [OPTIONS FOR train.py]
#SBATCH --job-name=climate
#SBATCH --output=%x-%A_%a.out
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
# --- resources ---
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=3G
#SBATCH --gres=gpu:1
#SBATCH --time=00:05:00
#SBATCH --array=0-4
# --- end of resources ---

set -euo pipefail
# --- set-up ---
[[ -d .venv ]] || { echo "No .venv here: run from the top folder."; exit 1; }
export PATH="$PWD/.venv/bin:$PATH" PYTHONNOUSERSITE=1
# --- end of set-up ---

# In an array, name this one task. The array's number alone would requeue all five.
job=${SLURM_JOB_ID:-}
if [[ ${SLURM_ARRAY_JOB_ID:-} ]]; then
    job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
fi
# Slurm warns this script a minute before the time limit. It stops Python, and queues again.
trap 'kill $!; wait; scontrol requeue "$job"' USR1
# Each task of the array trains one fold. On a cluster without arrays, one job trains all five.
run=runs/${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}
for fold in ${SLURM_ARRAY_TASK_ID:-0 1 2 3 4}; do
    if [[ ! -f $run/fold-$fold/result.json ]]; then
        python -u train.py --out "$run" --fold "$fold" "$@" &
        wait $!
    fi
done
