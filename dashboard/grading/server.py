"""Start the grading pages' server, and say who opens it by which link."""

import ipaddress
import os
import socket
from pathlib import Path

from dashboard.launch import OPTIONS, run_streamlit
from pipeline.core.problems import Notice
from pipeline.core.progress import Progress
from pipeline.store.grades import GradeStore, Role

APP = Path(__file__).with_name("app.py")
EVERY_ADDRESS = "0.0.0.0"
GRADING_OPTIONS = {
    "server.baseUrlPath": "",
    "logger.hideWelcomeMessage": True,  # It prints a link that opens nothing, and looks up our public address.
}


def serve_grading(store: GradeStore, host: str, port: int, progress: Progress) -> None:
    encrypted = bool(os.environ.get("STREAMLIT_SERVER_SSL_CERT_FILE"))
    name = socket.gethostname() if host == EVERY_ADDRESS else host
    print(links(store, f"{'https' if encrypted else 'http'}://{name}:{port}"), flush=True)
    if ipaddress.ip_address(socket.gethostbyname(host)).is_loopback:
        progress.say("The links work on this computer only. See --host to reach them from another.")
    elif not encrypted:
        message = "Photographs and links cross the network unencrypted. Use a network that your institution trusts."
        progress.warn([Notice(message)])
    progress.say(
        "Leave this running while people grade. Ctrl+C stops it, and the same command goes on where they were."
    )
    options = OPTIONS | GRADING_OPTIONS | {"server.address": host, "server.port": port}
    run_streamlit(APP, [f"--{option}={value}" for option, value in options.items()], store.file.parent)


def links(store: GradeStore, address: str) -> str:
    people = {person.name: person for person in store.people()}
    organiser = next(person for person in people.values() if person.role == Role.ORGANISER)
    listed = [*(people[name] for name in store.panel().names), organiser]
    titles = [f"{person.role.capitalize()} {person.name}".strip() for person in listed]
    width = max(map(len, titles))
    lines = [f"  {title:<{width}}  {address}/?key={person.token}" for title, person in zip(titles, listed, strict=True)]
    return "\n".join(["Give each person their own link, and nobody else's:", *lines])
