"""The operators. Each blocks or, with `deferrable=True`, waits in a triggerer."""

from brime_airflow.operators.batch import BrimeResearchBatchOperator
from brime_airflow.operators.brainstormer import BrainstormerBuildOperator
from brime_airflow.operators.brime import BrimeExtractOperator, BrimeResearchOperator, BrimeSearchOperator

__all__ = [
    "BrainstormerBuildOperator",
    "BrimeExtractOperator",
    "BrimeResearchBatchOperator",
    "BrimeResearchOperator",
    "BrimeSearchOperator",
]
