# shellcheck shell=bash
# A trial's copy of the job script reads this before its first command. It records the line that is
# running, and each command that fails, even if the script then carries on.

_trial_hooks=${BASH_SOURCE[0]%/*}
_trial_folder=${_trial_hooks%/*}
_trial_line=0
_trial_line_began=0
_trial_pipeline=0

# Arguments: the statuses of the last pipeline, and the file and line of the next command.
_trial_before_command() {
    # A module or an environment may have replaced these variables.
    if [[ :${PYTHONPATH:-}: != *":$_trial_hooks:"* ]]; then
        export PYTHONPATH=$_trial_hooks${PYTHONPATH:+:$PYTHONPATH}
    fi
    if [[ ${PATH:-} != "$_trial_folder/bin:"* ]]; then
        PATH=$_trial_folder/bin:${PATH:-}
    fi
    # The commands of a trap count their lines from 1.
    if [[ $2 != "$0" || $3 == "$_trial_line" || $3 == 1 ]]; then
        return 0
    fi

    # In `python train.py | tee log`, bash takes no notice of the first command's status.
    if [[ $1 == [1-9]*' 0' && $1 != "$_trial_pipeline" ]]; then
        _trial_after_failure "${1%% *}" "$2" "$_trial_line"
    fi
    _trial_pipeline=$1
    _trial_line=$3
    printf -v _trial_line_began '%(%s)T' -1
    printf '%s %s\n' "$_trial_line" "$_trial_line_began" >>"$_trial_folder/lines"
}

# Arguments: the status, the file and the line.
_trial_after_failure() {
    if [[ $2 == "$0" ]]; then
        printf '%s %s %s %s %s\n' "$3" "$_trial_line_began" "$(command -p date +%s.%N)" "$1" \
            "$(command -p wc -c <"$_trial_folder/trial.log")" >>"$_trial_folder/failures"
    fi
}

# The last argument keeps the value of $_, and the redirection keeps us out of the trace of set -x.
trap '{ _trial_after_failure "$?" "${BASH_SOURCE[0]:-}" "$LINENO" "$_"; } 2>/dev/null' ERR
trap '{ _trial_before_command "${PIPESTATUS[*]:-}" "${BASH_SOURCE[0]:-}" "$LINENO" "$_"; } 2>/dev/null' DEBUG
