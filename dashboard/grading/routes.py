"""What a reader's page asks of the server. Nothing here names a photograph but by its random presentation id."""

import json
import logging
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from dashboard.grading.worklist import adjudicator_list, person_with, time_left
from pipeline.core.problems import InputError
from pipeline.store.grades import (
    GRADES_FILE,
    LONGEST_NOTE,
    PROTOCOL_GRADES,
    GradeStore,
    Person,
    Role,
    StaleGradeError,
    Submission,
)
from pipeline.store.grading_pictures import read_picture

LARGEST_BODY = 32_000
_LOG = logging.getLogger(__name__)

Handler = Callable[[GradeStore, Person, str, bytes], Response]


class _SentGrade(BaseModel):
    id: Annotated[str, Field(min_length=16, max_length=64)]
    replaces: int | None
    grade: Literal[PROTOCOL_GRADES]  # type: ignore[valid-type]
    ratio: Annotated[float, Field(ge=0, le=1)] | None
    note: Annotated[str, Field(max_length=LONGEST_NOTE)]
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)]


def routes(folder: Path) -> list[Route]:
    store = GradeStore(folder / GRADES_FILE)

    def route(path: str, method: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            response = await _answer(store, handler, request)
            response.headers["Cache-Control"] = "no-store"  # A shared tablet must keep no photograph.
            return response

        return Route(path, endpoint, methods=[method])

    return [
        route("/grading/list", "GET", _worklist),
        route("/grading/picture/{presentation}", "GET", _picture),
        route("/grading/grade/{presentation}", "POST", _grade),
    ]


async def _answer(store: GradeStore, handler: Handler, request: Request) -> Response:
    try:
        person = await run_in_threadpool(person_with, store, request.headers.get("X-Grading-Key", ""))
        if person is None or person.role == Role.ORGANISER:
            return Response(status_code=HTTPStatus.NOT_FOUND)
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > LARGEST_BODY:
                return Response(status_code=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return await run_in_threadpool(handler, store, person, request.path_params.get("presentation", ""), body)
    except (InputError, OSError) as error:
        _LOG.error("%s", error)  # It names files, so it goes to the organiser's terminal only.
        return Response(status_code=HTTPStatus.INSUFFICIENT_STORAGE)


def _worklist(store: GradeStore, person: Person, presentation: str = "", body: bytes = b"") -> Response:
    more_may_come = False
    if person.role == Role.READER:
        worklist = store.presentations(person.name)
    else:
        presentations, panel = store.presentations(), store.panel()
        worklist = adjudicator_list(presentations, panel)
        more_may_come = any(
            shown.grade is None and not shown.is_repeat for shown in presentations if shown.reader in panel.readers
        )
    items = [
        {"id": shown.id, "revision": shown.revision, "grade": shown.grade, "ratio": shown.ratio, "note": shown.note}
        for shown in worklist
    ]
    return JSONResponse({"items": items, "timeLeft": time_left(worklist), "moreMayCome": more_may_come})


def _picture(store: GradeStore, person: Person, presentation: str, body: bytes) -> Response:
    digest = store.digest_shown(person.name, presentation)
    if digest is None:
        return Response(status_code=HTTPStatus.NOT_FOUND)
    picture = read_picture(store.file.parent, digest)
    return Response(picture.jpeg, media_type="image/jpeg", headers={"X-Disc-View": json.dumps(picture.disc_view)})


def _grade(store: GradeStore, person: Person, presentation: str, body: bytes) -> Response:
    """Answers with the person's list, once the grade is on disk."""
    if store.digest_shown(person.name, presentation) is None:
        return Response(status_code=HTTPStatus.NOT_FOUND)
    try:
        store.record(Submission(presentation=presentation, **dict(_SentGrade.model_validate_json(body))))
    except ValidationError:
        return Response(status_code=HTTPStatus.BAD_REQUEST)
    except StaleGradeError:
        return Response(status_code=HTTPStatus.CONFLICT)
    return _worklist(store, person)
