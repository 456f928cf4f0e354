"""Start the dashboard's server from anywhere."""

import socket
import subprocess
import sys
from pathlib import Path

from pipeline.core.problems import InputError, Problem

LOOPBACK = "127.0.0.1"

# These are patients' photographs: no other machine, no usage statistics and no tracebacks.
OPTIONS = {
    "server.address": LOOPBACK,
    "server.headless": True,
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showSidebarNavigation": False,
    "client.toolbarMode": "viewer",
    "runner.magicEnabled": False,
    "theme.light.primaryColor": "#0072B2",
    "theme.dark.primaryColor": "#3D9BD6",
}


def server_arguments(folder: Path, port: int, must_exist: bool) -> list[str]:
    """For `streamlit`."""
    if must_exist and not folder.is_dir():
        raise InputError(Problem(str(folder), "there is no such folder", "Name one that `fundusgap run` has written"))
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise InputError(Problem("--port", f"port {port} is not free ({error.strerror})", "Choose another")) from None
    flags = [f"--{name}={value}" for name, value in (OPTIONS | {"server.port": port}).items()]
    app = Path(__file__).with_name("app.py")
    return ["run", str(app), *flags, "--", str(folder.resolve())]


def serve(folder: Path, port: int, must_exist: bool) -> None:
    arguments = server_arguments(folder, port, must_exist)
    if "ipykernel" not in sys.modules:
        from streamlit.web import cli

        try:
            cli.main(arguments, prog_name="streamlit", standalone_mode=False)
        except UnicodeDecodeError:
            raise InputError(Problem(".streamlit", "a file in it is not UTF-8", "Save it as UTF-8")) from None
    else:  # Streamlit cannot start its event loop beside a notebook's. -P keeps the user's files from hiding ours.
        subprocess.run([sys.executable, "-P", "-m", "streamlit", *arguments], check=True)
