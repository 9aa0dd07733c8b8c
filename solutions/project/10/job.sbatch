#!/bin/bash -l
# Submit from the project's folder:  sbatch job.sbatch [OPTIONS FOR train.py]
#SBATCH --job-name=climate
#SBATCH --output=%x-%j.out
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
# --- resources ---
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=3G
#SBATCH --gres=gpu:2
#SBATCH --time=00:05:00
# --- end of resources ---

set -euo pipefail
# --- set-up ---
[[ -d .venv ]] || { echo "No .venv here: run from the top folder."; exit 1; }
export PATH="$PWD/.venv/bin:$PATH" PYTHONNOUSERSITE=1
# --- end of set-up ---

# Slurm warns this script a minute before the time limit. It stops Python, and queues again.
trap 'kill $!; wait; scontrol requeue "$SLURM_JOB_ID"' USR1
# bash acts on a signal at once only in `wait`, so Python runs in the background.
python -u train.py --out "runs/$SLURM_JOB_ID" "$@" &
wait $!
