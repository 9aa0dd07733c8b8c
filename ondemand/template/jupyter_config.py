"""JupyterLab's settings for a session behind the portal.

The environment's own etc/jupyter/jupyter_config.py makes the kernels private, and adds TensorBoard.
"""

import os

from tornado.httputil import HTTPServerRequest
from tornado.web import OutputTransform


class RestoreHost(OutputTransform):
    """Gives each request back the Host that the browser sent, as ProxyPreserveHost would.

    Jupyter refuses a request whose Origin is not its Host, and the portal's Apache replaces Host
    with this node's name. It appends the original to X-Forwarded-Host, so the last name there is
    the portal's own. Another site cannot make a browser set that header on a form or a WebSocket.
    """

    def __init__(self, request: HTTPServerRequest) -> None:
        if forwarded := request.headers.get("X-Forwarded-Host"):
            request.headers["Host"] = forwarded.rpartition(",")[2].strip()


def without_news(handler: object, page: dict) -> dict:
    """Stop JupyterLab from asking each student whether they want its news."""
    disabled = [*page.get("disabledExtensions", []), "@jupyterlab/apputils-extension:announcements"]
    return page | {"disabledExtensions": disabled}


def first_notebook() -> str:
    """Return the workshop's welcome, or else the first episode. We start in the student's copy."""
    welcome = "notebooks/00-welcome.ipynb"
    return welcome if os.path.exists(welcome) else "notebooks/01-setup.ipynb"


c = get_config()  # noqa: F821
c.ServerApp.tornado_settings = {"transforms": [RestoreHost], "page_config_hook": without_news}
c.ServerApp.terminado_settings = {
    "shell_command": ["bash", "--rcfile", os.environ["TFHPC_TERMINAL_SET_UP"]]
}
c.LabApp.default_url = f"/lab/tree/{first_notebook()}"
c.ServerApp.port_retries = 0
c.ServerApp.allow_remote_access = True
c.ServerApp.allow_root = True
c.ServerApp.open_browser = c.LabApp.open_browser = False
c.MultiKernelManager.default_kernel_name = "tfhpc"
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
