#!/bin/bash -l
# Train on two nodes, with one worker on each. To resume, submit the same command again.
# Submit from the top folder:  sbatch slurm/multi_node.sbatch [--batch-size N] [--out DIR]
#SBATCH --job-name=multi-node
#SBATCH --output=%x-%j.out
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
# --- resources ---
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --gres=gpu:2
#SBATCH --time=00:10:00
# --- end of resources ---

set -euo pipefail
# --- set-up ---
[[ -d .venv ]] || { echo "No .venv here: run from the top folder."; exit 1; }
export PATH="$PWD/.venv/bin:$PATH" PYTHONNOUSERSITE=1
# Submitted from Jupyter? Then srun must not follow the Jupyter job's settings.
unset "${!SLURM_CPU_BIND@}" SLURM_MEM_PER_{CPU,GPU} SLURM_GPUS{,_PER_NODE,_PER_TASK}
export SLURM_EXPORT_ENV=ALL
# --- end of set-up ---

# Each worker opens a port, through which anyone who reaches it can run code as you. So the job
# stops, until your administrators say that the network can be trusted, and you remove this #:
# export SLURMFIT_TRUSTED_NETWORK=1
source slurm/slurmfit/launch.sh python -u slurm/multi_node.py "$@"
