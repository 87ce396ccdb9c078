"""The operators. Each blocks or, with `deferrable=True`, waits in a triggerer."""

from brime_airflow.operators.batch import BrimeResearchBatchOperator
from brime_airflow.operators.brainstormer import BrainstormerBuildOperator
from brime_airflow.operators.lookups import BrimeExtractOperator, BrimeSearchOperator
from brime_airflow.operators.research import BrimeResearchOperator

__all__ = [
    "BrainstormerBuildOperator",
    "BrimeExtractOperator",
    "BrimeResearchBatchOperator",
    "BrimeResearchOperator",
    "BrimeSearchOperator",
]
