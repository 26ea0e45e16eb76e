"""How a simulated service is run: what its learner is told, and when."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from unswayed.core.validation import Count, Index, explain


class Conditions(BaseModel):
    """The options of `simulate` that a spec can state too."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    as_served: bool = False
    delay: Index = 0
    batch: Count = 1
    source_limit: Count | None = None
    source_period: Count | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.source_period and not self.source_limit:
            raise ValueError("source_period needs a source_limit")
        return self

    @classmethod
    def checked(cls, **options: Any) -> Self:
        try:
            return cls(**options)
        except ValidationError as error:
            raise explain(error, "simulate", cls.model_fields) from None
