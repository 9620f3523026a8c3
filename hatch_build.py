"""Derive the all-in-one distribution's metadata from the workspace members."""

import tomllib
from pathlib import Path

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


def read(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))


def members(root):
    packages = read(root)["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    projects = (read((root / package).parents[1])["project"] for package in packages)
    return {project["name"]: project for project in projects}


class MergeMembers(MetadataHookInterface):
    def update(self, metadata):
        projects = members(Path(self.root))

        def external(requirements):
            return [r for r in requirements if Requirement(r).name not in projects]

        dependencies, extras, scripts, groups = [], {}, {}, {}
        for project in projects.values():
            dependencies += external(project["dependencies"])
            scripts |= project.get("scripts", {})
            for name, wanted in project.get("optional-dependencies", {}).items():
                extras.setdefault(name, []).extend(external(wanted))
            for name, points in project.get("entry-points", {}).items():
                groups.setdefault(name, {}).update(points)

        metadata["version"] = projects["esx-core"]["version"] + "+all"
        metadata["dependencies"] = dependencies
        metadata["optional-dependencies"] = extras
        metadata["scripts"] = scripts
        metadata["entry-points"] = groups
