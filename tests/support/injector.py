"""Steers tests/faults/injector.c, which the binaries in build/faults have linked in."""

from pathlib import Path

from support.project import ROOT

INJECTED = {build: ROOT / "build/faults" / build / "runner-supervisor" for build in ("static", "sanitize")}


class Injector:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.folder = folder
        self.environment = {"FAULTS": str(folder)}

    def fail_allocation(self, number: int) -> None:
        """Counts from 1, in each process that starts from now on."""
        (self.folder / "allocation").write_text(str(number))

    @property
    def allocations(self) -> int:
        """How many the last process to exit made."""
        return int((self.folder / "allocations").read_text())

    @property
    def failures(self) -> int:
        """How many of them it was refused."""
        return int((self.folder / "failures").read_text())

    def starve_tls(self) -> None:
        """OpenSSL gets nothing from malloc, in each process that starts from now on."""
        (self.folder / "tls-famine").touch()

    def begin_famine(self) -> None:
        (self.folder / "famine").touch()

    def end_famine(self) -> None:
        (self.folder / "famine").unlink()

    def set_clock(self, seconds_ahead: int) -> None:
        (self.folder / "clock.new").write_text(str(seconds_ahead))
        (self.folder / "clock.new").replace(self.folder / "clock")
