"""Starting kernels on Unix sockets in a private folder, in place of TCP ports."""

import shutil
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any

from jupyter_client.provisioning import KernelProvisionerFactory, LocalProvisioner

from tfhpc.private.sockets import private_folder

_NAME = "tfhpc-private"


class PrivateProvisioner(LocalProvisioner):
    """Jupyter's usual way to start a kernel, with a private folder for each one's sockets."""

    folder: Path | None = None

    async def pre_launch(self, **kwargs: Any) -> dict[str, Any]:
        manager: Any = self.parent
        # Not every kernel for another language can use Unix sockets.
        if self.kernel_spec.language == "python" and self.folder is None:
            self.folder = private_folder()
            manager.transport = "ipc"
            manager.ip = str(self.folder / "kernel")
            manager.cache_ports = False
        return await super().pre_launch(**kwargs)

    async def cleanup(self, restart: bool = False) -> None:
        await super().cleanup(restart)
        if self.folder and not restart:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder = None


def use_private_sockets() -> None:
    """Make it so for every kernel that this process starts from now on."""
    factory = KernelProvisionerFactory.instance()
    target = f"{__name__}:{PrivateProvisioner.__name__}"
    factory.provisioners[_NAME] = EntryPoint(_NAME, target, factory.GROUP_NAME)
    factory.default_provisioner_name = _NAME


def pytest_configure() -> None:
    """With `pytest -p tfhpc.private.kernels`, nbval's kernels are private too."""
    use_private_sockets()
