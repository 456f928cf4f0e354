"""Start the dashboard's server from anywhere."""

import socket
from pathlib import Path

from pipeline.problems import InputError, Problem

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


def serve(folder: Path, port: int, must_exist: bool) -> None:
    if must_exist and not folder.is_dir():
        raise InputError(Problem(str(folder), "there is no such folder", "Name one that `fundusgap run` has written"))
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise InputError(Problem("--port", f"port {port} is not free ({error.strerror})", "Choose another")) from None
    from streamlit.web import cli

    flags = [f"--{name}={value}" for name, value in (OPTIONS | {"server.port": port}).items()]
    app = Path(__file__).with_name("app.py")
    cli.main(["run", str(app), *flags, "--", str(folder.resolve())], prog_name="streamlit")
