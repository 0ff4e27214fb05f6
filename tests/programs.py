"""The programs that tests drive. `python -m tests.programs` installs any that is missing."""

import os
import shutil
import subprocess
import sys


def chromium():
    """None stands for Playwright's own."""
    return (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )


def libreoffice():
    return shutil.which("soffice") or shutil.which("libreoffice")


def from_debian(*packages):
    if not (shutil.which("apt-get") and os.geteuid() == 0):
        return False
    subprocess.run(["apt-get", "update", "-qq"], check=False)
    line = ["apt-get", "install", "-qq", "--yes", "--no-install-recommends", *packages]
    quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    return not subprocess.run(line, env=quiet, stdout=subprocess.DEVNULL).returncode


if __name__ == "__main__":
    if not (chromium() or from_debian("chromium")):
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    if not (libreoffice() or from_debian("libreoffice-calc")):
        print("There is no LibreOffice, so the tests that save our files with it are skipped.")
