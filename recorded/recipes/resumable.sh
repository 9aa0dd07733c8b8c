sbatch slurm/resumable.sbatch --epochs 6
wait_for_text "Epoch 2/6" resumable-$JOB.out
quietly sleep 0.4
scancel --batch --signal=USR1 $JOB
wait_for_text "Requeueing" resumable-$JOB.out
quietly sleep 2
squeue --me
wait_for_jobs
grep -vE '^(WARNING|[IEW]0000|To enable|=== Source|external|$)' resumable-$JOB.out
ls runs/resumable-$JOB
# The same run without an interruption:
sbatch slurm/resumable.sbatch --epochs 6 --out runs/unbroken
wait_for_jobs
grep last_weights runs/*/result.json
# The same command again, and then another seed in a folder that is taken:
sbatch slurm/resumable.sbatch --epochs 6
wait_for_jobs
tail -n 1 resumable-$JOB.out
sbatch slurm/resumable.sbatch --epochs 6 --seed 1 --out runs/unbroken
wait_for_jobs
tail -n 1 resumable-$JOB.out | fold -s -w 90
