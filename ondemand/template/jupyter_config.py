"""JupyterLab's settings for a session behind the portal.

The environment's own etc/jupyter/jupyter_config.py makes the kernels private, and adds TensorBoard.
"""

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


c = get_config()  # noqa: F821
c.ServerApp.tornado_settings = {"transforms": [RestoreHost]}
c.ServerApp.port_retries = 0
c.ServerApp.allow_remote_access = True
c.ServerApp.allow_root = True
c.ServerApp.open_browser = c.LabApp.open_browser = False
c.MultiKernelManager.default_kernel_name = "tfhpc"
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
