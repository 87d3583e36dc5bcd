"""Puts the installed tree in a wheel, from where pip unpacks it into the environment's prefix."""

import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilderConfig


def replace_link(link: Path) -> None:
    """A wheel cannot hold a symbolic link."""
    target = link.resolve()
    link.unlink()
    if link.name in ("mpiexec", "mpirun") or link.suffix == ".pc":
        # A shell in between would drop some of the ranks' variables.
        shutil.copy(target, link)
    elif link.parent.name == "bin":
        link.write_text(f'#!/bin/sh\nexec "$(dirname "$(readlink -f "$0")")/{target.name}" {link.name} "$@"\n')
        link.chmod(0o755)
    elif link.suffix == ".so":
        link.write_text(f"INPUT({target.name})\n")
    else:
        # The loader must find one library under both names.
        flags = f"-Wl,-soname,{link.name},--enable-new-dtags,-rpath,$ORIGIN,--no-as-needed"
        subprocess.run(["cc", "-shared", "-nostdlib", "-o", link, flags, target], check=True)


def newest_glibc(files: list[Path]) -> int:
    """The minor version that these files need."""
    binaries = [content for content in map(Path.read_bytes, files) if content.startswith(b"\x7fELF")]
    return max(int(minor) for content in binaries for minor in re.findall(rb"\0GLIBC_2\.(\d+)", content))


class Hook(BuildHookInterface[WheelBuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        tree = Path(self.root, "target", "wheel")
        subprocess.run([Path(self.root, "scripts", "build-portable"), tree], check=True)
        for link in [path for path in tree.rglob("*") if path.is_symlink()]:
            replace_link(link)
        files = [path for path in tree.rglob("*") if path.is_file()]
        build_data["shared_data"] = {str(path): str(path.relative_to(tree)) for path in files}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-manylinux_2_{newest_glibc(files)}_{platform.machine()}"
