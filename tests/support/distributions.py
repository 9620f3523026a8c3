"""The Elasticsearch and OpenSearch releases under test, and how each is fetched."""

import os
import shutil
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path

from support.downloads import cached, conda_package, maven_artifact
from support.programs import Unavailable, java_home, java_homes


@dataclass(frozen=True)
class Distribution:
    flavor: str
    version: str
    oldest_java: int
    newest_java: int | None = None

    def java(self) -> Path:
        return java_home(self.oldest_java, self.newest_java)


# Elasticsearch 7 and OpenSearch 2 need the security manager, which Java 24 removed.
KINDS = {
    "elasticsearch9": Distribution("elasticsearch", "9.1.5", 21),
    "elasticsearch8": Distribution("elasticsearch", "8.19.5", 17),
    "elasticsearch7": Distribution("elasticsearch", "7.17.28", 11, 23),
    "opensearch3": Distribution("opensearch", "3.5.0", 21),
    "opensearch2": Distribution("opensearch", "2.19.1", 11, 23),
}

# Elastic publishes only a minimal server on Maven: no geo_shape, reindex, join or painless.
FULLEST = "opensearch2"


def default_kinds() -> list[str]:
    """The newest Elasticsearch that an installed Java can run, and OpenSearch 2."""
    newest = "elasticsearch9" if max(java_homes(), default=0) >= 21 else "elasticsearch8"
    return [newest, FULLEST]


def chosen_kinds() -> list[str]:
    """The servers that ESX_TEST_SERVERS asks for."""
    names = os.environ.get("ESX_TEST_SERVERS", "").replace(",", " ").split()
    if names == ["all"]:
        return list(KINDS)
    if unknown := [name for name in names if name not in KINDS]:
        raise ValueError(f"ESX_TEST_SERVERS: {unknown[0]} is not one of all, {', '.join(KINDS)}")
    return list(dict.fromkeys(names)) or default_kinds()


def fetch(release: Distribution) -> Path:
    """The server's home folder in the cache, which running servers only read."""
    name, install = f"{release.flavor}-{release.version}", _from_maven
    if release.flavor == "opensearch":
        if shutil.which("micromamba"):
            install = _from_conda
            name += "-knn" if release == KINDS[FULLEST] else ""
        else:
            name += "-minimal"  # Maven's has no modules; do not let it stand in for the full one.

    def build(folder: Path) -> None:
        home = folder / "home"
        install(release, home)
        if release.flavor == "elasticsearch" and not release.version.startswith("7."):
            _add_root_endpoint(release, home)
        for expected in ("plugins", "logs"):
            (home / expected).mkdir(exist_ok=True)
        if name.endswith("-knn"):
            _add_knn(release, home)
        # Zip files lose the executable bit, and the umask may have shut nobody out.
        for path in [folder, *folder.rglob("*")]:
            runs = path.is_dir() or path.parent.name == "bin"
            path.chmod(0o755 if runs else 0o644)

    return cached(name, build) / "home"


def _from_conda(release: Distribution, home: Path) -> None:
    prefix = home.with_name("conda")
    conda_package(release.flavor, release.version, prefix)
    (prefix / "libexec" / release.flavor).rename(home)
    shutil.rmtree(prefix)


def _from_maven(release: Distribution, home: Path) -> None:
    name, version = release.flavor, release.version
    archive = maven_artifact(f"org.{name}.distribution.integ-test-zip:{name}:{version}:zip")
    with zipfile.ZipFile(archive) as files:
        files.extractall(home.parent)
        (home.parent / files.namelist()[0].partition("/")[0]).rename(home)


def _add_knn(release: Distribution, home: Path) -> None:
    """Without its native libraries, so only the engine `lucene` works."""
    archive = maven_artifact(f"org.opensearch.plugin:opensearch-knn:{release.version}.0:zip")
    with zipfile.ZipFile(archive) as files:
        files.extractall(home / "plugins/opensearch-knn")


def _add_root_endpoint(release: Distribution, home: Path) -> None:
    javac = release.java() / "bin/javac"
    if not javac.exists():
        raise Unavailable(f"Elasticsearch {release.version} needs a JDK, and there is no {javac}")
    source, classes = Path(__file__).with_name("RootEndpoint.java"), home.with_name("classes")
    options = ["-proc:none", f"--release={release.oldest_java}", "-cp", home / "lib/*"]
    subprocess.run([javac, *options, "-d", classes, source], check=True, capture_output=True)

    module = home / "modules/root-endpoint"
    module.mkdir()
    with zipfile.ZipFile(module / "root-endpoint.jar", "w") as jar:
        for path in classes.iterdir():
            jar.write(path, path.name)
    descriptor = (
        "name=root-endpoint\ndescription=GET /\nversion=1\nclassname=RootEndpoint\n"
        f"java.version={release.oldest_java}\nelasticsearch.version={release.version}\n"
    )
    (module / "plugin-descriptor.properties").write_text(descriptor, encoding="utf-8")
