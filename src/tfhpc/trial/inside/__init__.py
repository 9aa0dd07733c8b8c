"""What runs inside the job's own shell and Python. Each trial gets a copy of this folder."""
