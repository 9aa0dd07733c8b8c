#!/bin/bash -l
# Run the solved notebooks on a GPU node, and compare their outputs with the stored ones.
# Then run the GPU tests, and write runs/regression-JOBID/report.zip. Two GPUs test more than one.
# Stage the data and weights first, on the login node:  tfhpc fetch
# Submit from the top folder:  sbatch slurm/regression.sbatch [EPISODE...] [gpu] [--allow-cpu]
#SBATCH --job-name=regression
#SBATCH --output=%x-%j.out
# --- resources ---
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --gres=gpu:1
#SBATCH --time=01:00:00
# --- end of resources ---

set -euo pipefail
# --- set-up ---
[[ -d .venv ]] || { echo "No .venv here: run from the top folder."; exit 1; }
export PATH="$PWD/.venv/bin:$PATH" PYTHONNOUSERSITE=1
# --- end of set-up ---

export HF_HUB_OFFLINE=1  # missing weights are an error, never a download
export TF_FORCE_GPU_ALLOW_GROWTH=true  # take GPU memory only as it is needed
python -u slurm/regression.py "$@"
