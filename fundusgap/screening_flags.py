"""The flags that state the screening question, the same on every command that tests models."""

from typing import Annotated

import typer

Threshold = Annotated[
    list[str] | None,
    typer.Option(metavar="[MODEL=]T", help="Refer at this score or above. Default: the one frozen on validation."),
]
Prevalence = Annotated[
    float | None, typer.Option(help="Of glaucoma among those whom you screen, as 0.03. Default: the sample's.")
]
MinSensitivity = Annotated[float | None, typer.Option(help="A goal: the least sensitivity that will do, as 0.85.")]
MinSpecificity = Annotated[float | None, typer.Option(help="A goal: the least specificity that will do, as 0.95.")]
Margin = Annotated[
    float | None, typer.Option(help="A goal: sensitivity and specificity at most this far below a comparator's.")
]
Against = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="The comparator: a reader, a model or 'own cohort'. Default: each there is."),
]
Bands = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN=A,B", help="Where an attribute's bands start: age=40,60,80.")
]
Prespecified = Annotated[
    bool,
    typer.Option("--prespecified", help="State that the threshold and goals were fixed before you saw any result."),
]
Attribute = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Store this column, though it looks as if it could identify a patient."),
]
