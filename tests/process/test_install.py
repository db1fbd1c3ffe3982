"""`install`."""

import subprocess

from support.project import BINARY


def test_install_copies_a_binary_that_runs(tmp_path):
    for _ in range(2):
        subprocess.run([BINARY, "install", tmp_path / "new/folder"], check=True, umask=0o077)
    copy = tmp_path / "new/folder/runner-supervisor"
    assert list(copy.parent.iterdir()) == [copy]
    assert copy.stat().st_mode & 0o777 == 0o755
    assert subprocess.run([copy, "--version"], capture_output=True).stdout.startswith(b"runner-supervisor ")


def test_install_names_a_folder_that_it_cannot_use():
    result = subprocess.run([BINARY, "install", "/etc/passwd"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "/etc/passwd/runner-supervisor: Not a directory" in result.stderr
