"""Invented secrets in the places where people put them. {} stands for the secret."""

SECRETS = [
    "hf_QmZxKtrWvLpNsdYcBjHgTeUaXoRiFnMw",
    "3f9c1b7e5a2d48c6b0e7f1a9d3c5b8e2a4f6c0d1",
    "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzq",
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.dBjftJeZ4CVP",
    "c2VjcmV0dmFsdWU=",
    "550e8400-e29b-41d4-a716-446655440000",
    "Tr0ub4dor!3",
    "sunshine",
    "zebra-staple-mango",
    "x7Qz",
    "84629173",
    "pässwörtchen",
]
# These are harmless anywhere else, so only the place gives them away.
ORDINARY_SECRETS = ["default", "4711"]

IN_SCRIPTS = [
    "export HF_TOKEN={}",
    "DB_PASS={}",
    "X='{}'; export X",
    "K={} python train.py",
    "env K={} python train.py",
    "wandb login {}",
    "huggingface-cli login --token {}",
    "curl -u ada:{} https://example.org/data.zip",
    'curl -H "Authorization: Bearer {}" -H "X-Api-Key: {}" example.org',
    "git clone https://ada:{}@example.org/lab/model.git",
    "python -m pip install --index-url https://ada:{}@example.org/simple keras",
    "sshpass -p {} scp a b",
    "mysql -p{} labels",
    "echo {} | docker login --password-stdin",
    "python train.py {}",
    "python train.py --db {} --wandb={} -k {} -p{}",
    "python train.py --tokenizer-token {} --tokenizer https://ada:{}@example.org/t",
    "python train.py \\\n    --epochs 3 \\\n    --api \\\n    {}",
    "python train.py --key=$(echo {}) <<< {}",
    "python -c \"import wandb; wandb.login(key='{}')\"",
    "python - <<EOF\nconnect('{}')\n{}\nEOF",
    "cat > ~/.netrc <<'EOF'\nmachine example.org login ada password {}\n#SBATCH -p {}\nEOF",
    "cat <<EOF\n{}",
    'NOTE="first line\n{}\nlast line"',
    "echo 'a quote that is never closed\n{} a",
    "srun --export=ALL,K={} --comment {} bash -c 'login {}'",
    "apptainer exec --env K={} image.sif python train.py",
    "for key in {} b; do python train.py $key; done",
    "if [[ $K == {} ]]; then python train.py; fi",
    "# the password is {}",
    "python train.py  # {}",
    "#SBATCH --export=ALL,K={}",
    "#SBATCH --comment={} --mail-user={}@example.org -J {}",
    '#SBATCH --wrap="wandb login {}"',
    "#SBATCH --time=5 {}  # {}",
    "#SBATCH --container-env {}",
    "##SBATCH --export=K={}",
]

# In these the line itself says that a value follows.
LABELLED_IN_LOGS = [
    "+ wandb login {}",
    "++ mysql {}",
    "export K={}",
    "RuntimeError: cannot open postgresql://ada:{}@db.example.org/labels",
    "RuntimeError: 403 for url: https://example.org/a?sig={}&b=1",
    "RuntimeError: the server refused Authorization: Basic {}",
    "RuntimeError: headers were {{'X-Api-Key': '{}'}}",
    "RuntimeError: the password is {}",
    "RuntimeError: bad token {}",
    "RuntimeError: DB_PASS={} was refused",
    "RuntimeError: Namespace(epochs=3, hf_token='{}')",
    "train.py: error: unrecognized arguments: --db {} --wandb={}",
    "subprocess.CalledProcessError: Command '['mysql', '{}']' returned non-zero exit status 1.",
    "RuntimeError: ran ['curl', '-u', '{}']",
    '    connect(user="ada", passwd="{}")',
]
IN_LOGS = [
    *LABELLED_IN_LOGS,
    "{}",
    "/var/spool/slurmd/job7/slurm_script: line 9: {}: command not found",
    "ValueError: could not convert string to float: '{}'",
    "KeyError: '{}'",
    "RuntimeError: ada:{}@example.org said no",
    'Traceback (most recent call last):\n  File "train.py", line 3, in main\n    log_in("{}")',
    'Traceback (most recent call last):\n  File "/{}/site-packages/a.py", line 1\nOddError: no',
    'Traceback (most recent call last):\n  File "/data/{}/train.py", line 1\nOddError: no',
]


def logs_around(line):
    """The line as the error, above one, below one, and at the end of a log that has none."""
    return [line, f"{line}\nERROR: it stopped", f"ERROR: it stopped\n{line}", f"{line}\nit failed"]


def planted_logs():
    """Each secret with a log that holds it."""
    pairs = [(secret, place) for secret in SECRETS for place in IN_LOGS]
    pairs += [(secret, place) for secret in ORDINARY_SECRETS for place in LABELLED_IN_LOGS]
    return [
        (secret, log.encode())
        for secret, place in pairs
        for log in logs_around(place.format(*[secret] * 4))
    ]
