"""A throwaway view of a machine's files. Programs read what is really there, and what they write
goes to a temporary folder.

It is made of overlay file systems, in user, mount and process namespaces. Unlike `tfhpc.sandbox`,
it leaves the user's files, environment, GPUs and network in reach, and programs that start later
can join it.
"""

from tfhpc.trial.view.namespaces import CannotConfine, Layout, View, join

__all__ = ["CannotConfine", "Layout", "View", "join"]
