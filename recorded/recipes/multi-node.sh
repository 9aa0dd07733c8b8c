# This transcript is made in a private network, whose one interface nobody else can reach.
interfaces=$(ip -brief link show up | wc -l)
if ((interfaces == 1)); then export SLURMFIT_TRUSTED_NETWORK=1; fi
options="--epochs 2 --batch-size 256 --checkpoint-seconds 1 --out runs/nodes"
sbatch slurm/multi_node.sbatch $options
wait_for_text "Epoch 2/2" multi-node-$JOB.out
# Once the second epoch has begun, kill the worker on the second node.
pid=$(grep -oP '^1: Process \K\d+' multi-node-$JOB.out)
srun --jobid=$JOB --overlap --nodes=1 --ntasks=1 --nodelist=gpu02 bash -c "kill -KILL $pid"
wait_for_jobs
grep -E 'TF_CONFIG|Epoch|loss|Killed|CANCELLED' multi-node-$JOB.out
sbatch slurm/multi_node.sbatch $options
wait_for_jobs
grep -E 'Resuming|Epoch|loss|test_accuracy' multi-node-$JOB.out
