#!/bin/bash -l
# Submit from the project's folder:  sbatch predict.sbatch runs/JOBID [--stride N]
#SBATCH --job-name=predict
#SBATCH --output=%x-%A_%a.out
# --- resources ---
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=3G
#SBATCH --time=00:10:00
#SBATCH --array=0-4
# --- end of resources ---

set -euo pipefail
# --- set-up ---
[[ -d .venv ]] || { echo "No .venv here: run from the top folder."; exit 1; }
export PATH="$PWD/.venv/bin:$PATH" PYTHONNOUSERSITE=1
# --- end of set-up ---

for fold in ${SLURM_ARRAY_TASK_ID:-0 1 2 3 4}; do
    python -u predict.py --fold "$fold" "$@"
done
