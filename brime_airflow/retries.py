"""How an error of ours bears on Airflow's retries."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING

from airflow.sdk import RetryAction, RetryDecision, RetryPolicy

if TYPE_CHECKING:
    from airflow.sdk import Context

    from brime_common import JobError


@dataclass
class JobRetryPolicy(RetryPolicy):
    """Unlike AirflowFailException, a policy leaves the typed error in place for callbacks."""

    error: JobError
    curable: bool
    users_policy: RetryPolicy | None
    usual_delay: timedelta

    def evaluate(
        self, exception: BaseException, try_number: int, max_tries: int, context: Context | None = None
    ) -> RetryDecision:
        if not self.curable:
            return RetryDecision.fail(f"A retry cannot cure {self.error.code}")
        decision = RetryDecision.default()
        if self.users_policy:
            decision = self.users_policy.evaluate(exception, try_number, max_tries, context)
        planned = self.usual_delay if decision.retry_delay is None else decision.retry_delay
        asked = timedelta(seconds=self.error.retry_after or 0)
        if decision.action is RetryAction.FAIL or asked <= planned:
            return decision
        action = RetryAction.RETRY if decision.action is RetryAction.DEFAULT else decision.action
        return replace(decision, action=action, retry_delay=asked, reason="The service sent Retry-After")
