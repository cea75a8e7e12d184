"""Build this platform's self-contained archive, and write the krew manifest for the archives in --dist."""

import argparse
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import yaml

from kubectl_quota import __version__

ROOT = Path(__file__).resolve().parents[1]
GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# Both build a directory, because a single-file executable would unpack itself on every run.
# cx_Freeze needs no shared libpython, which some Pythons lack. readline is left out for its licence.
# It does not follow `lazy from package import module`, so the whole package is named.
CX_FREEZE = (
    "cx_Freeze>=8.7",
    "cx_Freeze --script=frozen.py --target-name=kubectl-quota build_exe --build-exe=dist/kubectl-quota "
    "--packages=kubectl_quota --excludes=readline --replace-paths=*= --no-compress --silent-level=2",
)
# On Windows, a cx_Freeze executable would search for its files next to krew's symlink.
PYINSTALLER = (
    "pyinstaller>=6.22",
    "PyInstaller --name=kubectl-quota --log-level=WARN --collect-data=kubectl_quota frozen.py",
)


def get_archive_name(system: str, arch: str) -> str:
    return f"kubectl-quota-v{__version__}-{system}-{arch}.tar.gz"


def freeze_application(work_directory: Path) -> Path:
    # A freezer bundles every optional package that it can import, so it runs in a clean virtual environment.
    subprocess.run([sys.executable, "-m", "venv", work_directory / "venv"], check=True)
    python = work_directory / "venv" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    install = [str(python), "-m", "pip", "install", "--quiet"]
    subprocess.run([*install, ROOT], check=True)
    licenses = list(work_directory.glob("venv/**/*.dist-info/**/LICEN[CS]E*", case_sensitive=True))
    requirement, freezer_command = PYINSTALLER if sys.platform == "win32" else CX_FREEZE
    subprocess.run([*install, requirement], check=True)
    shutil.copy(ROOT / "packaging" / "frozen.py", work_directory)
    # cx_Freeze would bundle the authorities that this machine trusts, in place of its own.
    environment = {name: value for name, value in os.environ.items() if name != "SSL_CERT_FILE"}
    subprocess.run([python, "-m", *freezer_command.split()], cwd=work_directory, env=environment, check=True)
    directory = work_directory / "dist" / "kubectl-quota"
    for license_file in licenses:
        package = next(parent.stem for parent in license_file.parents if parent.suffix == ".dist-info")
        (directory / "licenses" / package).mkdir(parents=True, exist_ok=True)
        license_file.copy_into(directory / "licenses" / package)
    return directory


def build_archive(dist: Path) -> None:
    machine = platform.machine().lower()
    path = dist / get_archive_name(platform.system().lower(), GO_ARCHITECTURES.get(machine, machine))
    with tempfile.TemporaryDirectory() as work_directory:
        directory = freeze_application(Path(work_directory))
        shutil.copy(ROOT / "LICENSE", directory)
        with tarfile.open(path, "w:gz", dereference=True) as archive:  # krew rejects symlinks
            for path_entry in sorted(directory.iterdir()):
                archive.add(path_entry, path_entry.name)
    print(path)


def write_manifest(dist: Path, url: str) -> None:
    manifest = yaml.safe_load((ROOT / "krew-manifest.yaml").read_bytes())
    platforms = []
    for entry in manifest["spec"]["platforms"]:
        labels = entry["selector"]["matchLabels"]
        if (archive := dist / get_archive_name(labels["os"], labels["arch"])).exists():
            checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
            platforms.append(entry | {"uri": f"{url.rstrip('/')}/{archive.name}", "sha256": checksum})
    if not platforms:
        sys.exit(f"{dist} holds no archive of version {__version__} for a platform in krew-manifest.yaml")
    manifest["spec"]["platforms"] = platforms
    path = dist / f"{manifest['metadata']['name']}.yaml"  # krew requires the file name to match the plugin name
    path.write_text(yaml.safe_dump(manifest, sort_keys=False))
    print(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", required=True, help="the directory URL from which users will download the archives")
    parser.add_argument("--dist", type=Path, default=ROOT / "dist", help="where the archives go")
    parser.add_argument("--no-build", action="store_true", help="only write the manifest")
    args = parser.parse_args()
    if "://" not in args.url:
        parser.error("--url must be a URL")
    args.dist.mkdir(parents=True, exist_ok=True)
    if not args.no_build:
        build_archive(args.dist)
    write_manifest(args.dist, args.url)


if __name__ == "__main__":
    main()
