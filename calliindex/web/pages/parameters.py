"""What a page accepts in its address or form. Anything else is refused before it reaches SQL."""

from typing import Annotated

from fastapi import Path
from pydantic import Field

Sha256 = Annotated[str, Path(pattern="^[0-9a-f]{64}$")]
Number = Annotated[int, Field(ge=0, le=2_000_000_000)]
JobId = Annotated[int, Field(ge=0, lt=2**63)]
Text = Annotated[str, Field(max_length=4000, pattern=r"^[^\x00]*$")]
