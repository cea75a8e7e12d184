"""Convert `helm quota install|upgrade NAME CHART [flags]` to the arguments of `whatif`."""

import os
import re
from collections.abc import Iterator, Sequence

from kubectl_quota.cli.argv_normalizer import Commands, split_arguments
from kubectl_quota.errors import PluginError
from kubectl_quota.sources.helm.options import SWITCHES, VALUE_FLAGS

USAGE = "usage: helm quota install|upgrade NAME CHART [flags of Helm] [flags of kubectl quota whatif]"

# Helm removes some of its global flags from a plugin's arguments, and passes all of them in the environment.
_GLOBAL_FLAGS = {
    "--namespace": ("HELM_NAMESPACE", "--namespace"),
    "--kube-context": ("HELM_KUBECONTEXT", "--context"),
    "--kube-apiserver": ("HELM_KUBEAPISERVER", "--server"),
    "--kube-token": ("HELM_KUBETOKEN", "--token"),
    "--kube-as-user": ("HELM_KUBEASUSER", "--as"),
    "--kube-as-group": ("HELM_KUBEASGROUPS", "--as-group"),
    "--kube-ca-file": ("HELM_KUBECAFILE", "--certificate-authority"),
    "--kube-tls-server-name": ("HELM_KUBETLS_SERVER_NAME", "--tls-server-name"),
    "--kube-insecure-skip-tls-verify": ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "--insecure-skip-tls-verify"),
}
_IGNORED_FLAGS = (
    *("--timeout", "--description", "--labels", "--color", "--colour", "--burst-limit", "--qps"),
    *("--registry-config", "--repository-cache", "--repository-config", "--content-cache"),
)
_IGNORED_SWITCHES = (
    *("--wait", "--wait-for-jobs", "--atomic", "--rollback-on-failure", "--cleanup-on-fail", "--dry-run", "--debug"),
    *("--force", "--force-replace", "--force-conflicts", "--take-ownership", "--replace"),
    *("--skip-crds", "--disable-openapi-validation", "--hide-notes", "--hide-secret", "--render-subchart-notes"),
)
_LONG_NAMES = {"-f": "--values", "-l": "--labels", "-i": "--install", "-g": "--generate-name", "-o": "--output"}
_FALSE = ("0", "f", "false")
_GENERATED_NAME = "release-name"


def translate_helm_argv(argv: Sequence[str], commands: Commands) -> list[str]:
    """Return the command line that checks the Helm command `argv`. Flags that Helm lacks are left to `whatif`."""
    helm_flags, other_arguments = _separate_helm_flags(argv)
    other_flags, positionals = split_arguments(other_arguments, commands)
    switches = {name for name, value in helm_flags if value.lower() not in _FALSE}
    if not argv or {"-h", "--help"} & {name for name, _ in other_flags}:
        return ["whatif", "--help"]
    match positionals:
        case ["install", chart] if "--generate-name" in switches:
            release = _GENERATED_NAME
        case ["install" | "upgrade", release, chart]:
            pass
        case _:
            raise PluginError(USAGE)
    arguments = ["whatif", f"--chart={chart}", f"--release={release}", *_read_global_flags()]
    if positionals[0] == "upgrade" and "--install" not in switches:
        arguments.append("--helm-flag=--is-upgrade")
    if history_max := os.environ.get("HELM_MAX_HISTORY") if "--history-max" not in dict(helm_flags) else None:
        arguments.append(f"--history-max={history_max}")
    arguments += [*_translate_flag(name, value) for name, value in helm_flags]
    return arguments + [f"{name}={values[0]}" if values else name for name, values in other_flags]


def _separate_helm_flags(argv: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Return the name and value of each of Helm's flags in `argv`, and the other arguments."""
    switches = {*SWITCHES, *_IGNORED_SWITCHES, "--install", "--generate-name", "--kube-insecure-skip-tls-verify"}
    if "install" in argv[:1]:  # `upgrade` takes true, false or auto as a separate argument
        switches.add("--server-side")
    known = {*switches, *VALUE_FLAGS, *_IGNORED_FLAGS, *_GLOBAL_FLAGS, "--output", "--history-max", "--server-side"}
    helm_flags, other_arguments = [], []
    remaining = iter(argv)
    for argument in remaining:
        flag = re.fullmatch(r"(--[^=]*|-.|)(=?)(.*)", argument, re.DOTALL)
        assert flag
        name, equals, value = _LONG_NAMES.get(flag[1], flag[1]), flag[2], flag[3]
        if name not in known:
            other_arguments.append(argument)
        elif equals or value or name in switches:
            helm_flags.append((name, value if equals or value else "true"))
        elif (value := next(remaining, None)) is not None:
            helm_flags.append((name, value))
        else:
            raise PluginError(f"{name} needs a value")
    return helm_flags, other_arguments


def _translate_flag(name: str, value: str) -> Iterator[str]:
    if name in VALUE_FLAGS:
        yield f"--helm-flag={name}={value}"
    elif name in SWITCHES and value.lower() not in _FALSE:
        yield f"--helm-flag={name}"
    elif name in _GLOBAL_FLAGS and not os.environ.get(_GLOBAL_FLAGS[name][0]):
        yield f"{_GLOBAL_FLAGS[name][1]}={value}"
    elif name in ("--output", "--history-max", "--server-side") and value not in ("table", "auto"):
        yield f"{name}={value}"


def _read_global_flags() -> Iterator[str]:
    for variable, flag in _GLOBAL_FLAGS.values():
        text = os.environ.get(variable, "")
        yield from (f"{flag}={value}" for value in (text.split(",") if flag == "--as-group" else [text]) if value)
