"""Start the dashboard's server from anywhere."""

import errno
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from pipeline.core.problems import InputError, Problem, some_of

LOOPBACK = "127.0.0.1"
APP = Path(__file__).with_name("app.py")

# These are patients' photographs: no other machine, no usage statistics and no tracebacks.
OPTIONS: dict[str, object] = {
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
_NOT_UTF8 = Problem(".streamlit", "a file in it is not UTF-8", "Save it as UTF-8")


def serve(folder: Path, port: int, must_exist: bool) -> None:
    if must_exist and not folder.is_dir():
        raise InputError(Problem(str(folder), "there is no such folder", "Name one that `fundusgap run` has written"))
    require_free_port(LOOPBACK, port)
    options = OPTIONS | {"server.port": port}
    try:
        secrets_files = _secrets_files(folder, options)
        print(_sign_in_line(secrets_files, options), flush=True)
    except UnicodeDecodeError:
        raise InputError(_NOT_UTF8) from None
    flags = [f"--{name}={value}" for name, value in options.items()]
    flags += [f"--secrets.files={file}" for file in secrets_files]
    run_streamlit(APP, flags, folder)


def require_free_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port)).close()
    except (OSError, TypeError) as error:
        if isinstance(error, OSError) and error.errno in (errno.EADDRINUSE, errno.EACCES):
            problem = Problem("--port", f"port {port} is not free ({error.strerror})", "Choose another")
        else:
            problem = Problem("--host", f"{host!r} is no IPv4 address of this computer", "Give one, or 0.0.0.0 for all")
        raise InputError(problem) from None


def run_streamlit(app: Path, flags: list[str], folder: Path) -> None:
    """Serves until it is interrupted."""
    from streamlit.web import cli

    arguments = ["run", str(app), *flags, "--", str(folder.resolve())]
    try:
        if "ipykernel" not in sys.modules:
            cli.main(arguments, prog_name="streamlit", standalone_mode=False)
        else:  # Streamlit cannot start its event loop beside a notebook's. -P keeps the user's files from hiding ours.
            subprocess.run([sys.executable, "-P", "-m", "streamlit", *arguments], check=True)
    except (KeyboardInterrupt, cli.click.Abort):
        pass  # Ctrl+C is how a server is meant to end.
    except UnicodeDecodeError:
        raise InputError(_NOT_UTF8) from None


def _secrets_files(folder: Path, options: dict[str, object]) -> list[str]:
    """The secrets files that Streamlit reads, and those beside the results. A later file's section replaces an earlier
    one's.
    """
    from streamlit import config

    from dashboard.ui.secrets import SECRETS, sign_in_files_beside

    usual = config.get_config_options(force_reparse=True, options_from_flags=options)["secrets.files"].value
    beside = sign_in_files_beside(folder)
    homes = [file.parent.parent if file.parent.name == ".streamlit" else file.parent for file in beside]
    of_studies = [file for file, home in zip(beside, homes, strict=True) if folder.resolve() in home.parents]
    if len({file.read_bytes() for file in of_studies}) > 1:
        what = f"its studies have different sign-in secrets ({some_of(of_studies)}), and one server shows them all"
        raise InputError(Problem(str(folder), what, "Start a dashboard for each study's folder"))
    *general, of_working_folder = usual or [Path.cwd() / ".streamlit" / SECRETS]
    return [*map(str, [*general, *beside, of_working_folder, APP.parent / ".streamlit" / SECRETS])]


def _sign_in_line(files: list[str], options: dict[str, object]) -> str:
    from streamlit import config
    from streamlit.runtime.secrets import Secrets

    from dashboard.ui.secrets import SignIn, sign_in_of

    config.get_config_options(force_reparse=True, options_from_flags=options | {"secrets.files": files})
    found = [file for file in dict.fromkeys(files) if Path(file).exists()]
    for file in filter(os.path.isfile, found):
        with suppress(OSError):
            Path(file).read_text(encoding="utf-8")  # Streamlit's server would stop at another encoding.
    sign_in = sign_in_of(Secrets(), files)
    if sign_in == SignIn.OFF:
        return (
            "Sign-in is off: whoever can reach this server sees the results. No .streamlit/secrets.toml with an [auth] "
            "section lies in the results' folder, above it, in the working folder or in your home folder."
        )
    if sign_in == SignIn.ON:
        return f"Sign-in is on, by {' and '.join(found)}."
    return f"Sign-in is broken, so the dashboard admits nobody: {sign_in.value}. See {' and '.join(found)}."
