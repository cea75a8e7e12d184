"""The one error that users see."""


class PluginError(Exception):
    """There is no answer. The message is one line that names the cause, and the exit code is 2."""
