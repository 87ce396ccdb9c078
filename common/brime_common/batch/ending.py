"""Whether a run that has been read may be called a success."""

from brime_common.batch.stored import Fetched, Manifest
from brime_common.errors import BatchIncomplete, JobError

# A paid answer that did not reach its row fails the run, whatever `allow_failures` says.
_NEVER_ALLOWED = ("storage_failed", "extractor_failed")


def incomplete(
    manifest: Manifest, fetched: Fetched, allow_failures: bool | int, fatal: JobError | None = None
) -> BatchIncomplete | None:
    """The error that the run ends in, if any."""
    unanswered = manifest.questions - manifest.answered
    cause = JobError.from_dict(fetched.halted_by) if fetched.halted_by else fatal
    allowed = allow_failures is True or unanswered <= allow_failures
    if not unanswered or (allowed and not cause and not manifest.errors.keys() & _NEVER_ALLOWED):
        return None
    errors = [failure.error for failure in fetched.failures]
    codes = ", ".join(f"{count} {code}" for code, count in manifest.errors.items())
    retryable = cause.retryable if cause else any(error.get("retryable") for error in errors)
    remedy = "Running the same run again resumes it."
    if not retryable and "over_budget" in manifest.errors:
        remedy = "Raise max_credits, and run the same run again."
    elif not retryable:
        remedy = "Edit those questions, or run the same run again with retry_failed or allow_failures."
    ending = BatchIncomplete(
        f"{unanswered} of {manifest.questions} questions are unanswered ({codes}). "
        f"The rest is saved in {manifest.path}.{f' {cause.message}' if cause else ''}",
        code=cause.code if cause else "batch_incomplete",
        retryable=retryable,
        retry_after=max((error.get("retry_after") or 0 for error in errors), default=0) or None,
        remedy=cause.remedy if cause else f"The report has each cause. {remedy}",
        manifest=manifest.model_dump(mode="json"),
    )
    ending.__cause__ = fatal and fatal.__cause__  # where the user's extractor went wrong
    return ending
