quietly sed -i 's/\*data.test, batch_size=512/*data.tests, batch_size=512/' slurm/train.py
tfhpc try slurm/train.sbatch  # fails
sed -i 's/data.tests/data.test/' slurm/train.py
tfhpc try slurm/train.sbatch -- --epochs 50
