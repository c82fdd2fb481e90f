"""The `[model]` table."""

from typing import Literal

from pydantic import Field

from connectors.core.settings import Duration, Settings

MAX_LAGS = 100

Method = Literal["itgh", "hggm", "granger"]
PenaltyName = Literal["adaptive_lasso", "lasso", "elastic_net", "ridge"]
FamilyName = Literal[
    "gaussian", "poisson", "negative_binomial", "gamma", "inverse_gaussian", "bernoulli", "binomial", "multinomial",
    "hurdle",
]  # fmt: skip


class ModelSettings(Settings):
    method: Method = "itgh"
    lags: int | None = Field(None, ge=1, le=MAX_LAGS)
    """The longest lag in steps. Default: chosen by description length."""
    penalty: PenaltyName = "adaptive_lasso"
    """For `hggm`."""
    fdr: float = Field(0.05, gt=0, lt=1)
    """For `granger`: the share of its edges that may be false."""
    window: Duration | None = None
    """Default: from the step and the number of series."""
    refit_every: Duration | None = None
    """Default: from the window."""
