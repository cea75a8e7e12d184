"""The definitions by group and kind. A shipped one is parsed only when an object of its kind is evaluated."""

import os
from collections.abc import Iterator, Mapping, Sequence

lazy from kubectl_quota.model.definition import Definition
lazy from kubectl_quota.sources.definitions.parser import parse_definitions
lazy from kubectl_quota.sources.manifests.files import read_manifest_files

DEFINITIONS_VARIABLE = "KUBECTL_QUOTA_DEFINITIONS"
_SHIPPED_DIRECTORY = os.path.dirname(__file__)
_SUFFIX = ".yaml"


class DefinitionCatalog(Mapping[tuple[str, str], "Definition"]):
    def __init__(self, paths: Sequence[str] = ()) -> None:
        """Read the files and directories `paths`, or else those of the environment. They replace shipped ones."""
        self._definitions: dict[tuple[str, str], Definition] = {}
        self._shipped_files = {}
        for name in sorted(name for name in os.listdir(_SHIPPED_DIRECTORY) if name.endswith(_SUFFIX)):
            kind, _, group = name.removesuffix(_SUFFIX).partition(".")
            self._shipped_files[group, kind] = os.path.join(_SHIPPED_DIRECTORY, name)
        if paths := paths or [*filter(None, os.environ.get(DEFINITIONS_VARIABLE, "").split(os.pathsep))]:
            self._read_files(paths)

    def _read_files(self, paths: Sequence[str]) -> None:
        self._definitions |= parse_definitions(read_manifest_files(paths, recursive=False, kustomize=None))

    def __getitem__(self, key: tuple[str, str]) -> Definition:
        if key not in self._definitions:
            self._read_files([self._shipped_files[key]])
        return self._definitions[key]

    def __contains__(self, key: object) -> bool:
        return key in self._shipped_files or key in self._definitions

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._shipped_files | self._definitions)

    def __len__(self) -> int:
        return len(self._shipped_files | self._definitions)
