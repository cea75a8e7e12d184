"""The flags that select a Prometheus, for the commands that use history."""

import functools
import os
from typing import Annotated, Any

from kubectl_quota import api
from kubectl_quota.cli.flag_groups import declare_flag
from kubectl_quota.cli.flags import Flag, GlobalFlags, RepeatedFlag
from kubectl_quota.errors import PluginError
lazy from kubectl_quota.sources.source import Source

_declare_flag = functools.partial(declare_flag, rich_help_panel="History flags")


class FlagsWithHistory(GlobalFlags, frozen=True):
    prometheus: Annotated[
        Flag, _declare_flag("--prometheus URL", "Or svc/NAMESPACE/NAME:PORT. Default: $KUBECTL_QUOTA_PROMETHEUS.")
    ] = None
    window: Annotated[Flag, _declare_flag("--window TIME", "How much history to read. Default: 14d.")] = None
    prometheus_selector: Annotated[
        Flag, _declare_flag("--prometheus-selector LABELS", "One of its clusters, as in cluster=east.")
    ] = None
    prometheus_token_file: Annotated[Flag, _declare_flag("--prometheus-token-file PATH", "A bearer token.")] = None
    prometheus_kubeconfig_token: Annotated[
        bool, _declare_flag("--prometheus-kubeconfig-token", "Send it the kubeconfig's token.")
    ] = False
    prometheus_header: Annotated[
        RepeatedFlag, _declare_flag("--prometheus-header HEADER", 'As in "X-Scope-OrgID: shop"; repeatable.')
    ] = None
    prometheus_ca_file: Annotated[Flag, _declare_flag("--prometheus-ca-file PATH", "Its CA file.")] = None

    @property
    def _address(self) -> str | None:
        """An empty --prometheus overrides the variable."""
        return os.environ.get("KUBECTL_QUOTA_PROMETHEUS") if self.prometheus is None else self.prometheus

    def prepare_command(self, values: dict[str, Any]) -> None:
        super().prepare_command(values)
        for name in self.__struct_fields__[len(GlobalFlags.__struct_fields__) :]:
            if getattr(self, name) and not self._address:
                raise PluginError(f"--{name.replace('_', '-')} needs --prometheus")

    def create_source(self) -> Source:
        source = super().create_source()
        if not self._address:
            return source
        prometheus = api.Prometheus(
            self._address,
            api.Prometheus.window if self.window is None else self.window,
            self.prometheus_token_file,
            self.prometheus_header or (),
            self.prometheus_ca_file,
            self.prometheus_selector,
            self.prometheus_kubeconfig_token,
            self.request_timeout,
        )
        return api.attach_prometheus(source, prometheus)
