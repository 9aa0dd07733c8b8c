"""Run by the job's own Python, which may be much older. It reads a request and prints an answer.

It is started with -I -S, so that no start-up file runs, and it only compiles what it is given.
"""

import json
import site
import sys
import warnings


def main() -> None:
    request = json.load(sys.stdin)
    warnings.simplefilter("ignore")
    fault = None
    try:
        compile(request["source"], "program", "exec", dont_inherit=True)
    except SyntaxError as error:
        fault = [error.lineno, error.msg]
    answer = {
        "version": list(sys.version_info[:2]),
        "built_in": sys.builtin_module_names,
        "standard": sys.path,
        "packages": site.getsitepackages(),
        "fault": fault,
    }
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
