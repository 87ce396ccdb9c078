"""The headline ratios, the SDK's figure over ours, as bars on a log scale."""

from collections.abc import Sequence
from math import log10

from benchmarks.rows import Row

# Label, interface, jobs, field, target.
RATIOS = (
    ("Client, 500 jobs: delay", "asyncio client", 500, "delay_ms", 500),
    ("Client, 500 jobs: CPU", "asyncio client", 500, "cpu_ms_per_job", 10),
    ("Airflow, 32 tasks: worker-seconds", "mapped operator", 32, "worker_s", 10),
    ("Airflow, 32 tasks: wall time", "mapped operator", 32, "wall_s", 1 / 0.6),
    ("Prefect, 200 tasks: delay", "Prefect mapped task", 200, "delay_ms", 5),
    ("Prefect, 200 tasks: wall time", "Prefect mapped task", 200, "wall_s", 1),
)
LEFT, DECADE, STEP = 250, 110, 30


def chart(rows: Sequence[Row]) -> str:
    shapes = []
    for label, interface, jobs, field, target in RATIOS:
        figures = {
            row.who: getattr(row, field) for row in rows if (row.interface, row.jobs) == (interface, jobs)
        }
        if figures.get("ours") and figures.get("SDK"):
            ratio, y = figures["SDK"] / figures["ours"], 44 + STEP * len(shapes)
            end = _x(max(ratio, 1))
            shapes.append(
                f'<text x="{LEFT - 10}" y="{y + 14}" text-anchor="end">{label}</text>'
                f'<rect x="{LEFT}" y="{y}" width="{end - LEFT:.0f}" height="20" fill="#3a6ea5"/>'
                f'<path d="M{_x(target):.0f} {y - 3}v26" stroke="#d95f02" stroke-width="3"/>'
                f'<text x="{max(end, _x(target)) + 8:.0f}" y="{y + 14}">{ratio:,.{int(ratio < 100)}f}×</text>'
            )
    bottom = 44 + STEP * len(shapes)
    axis = "".join(
        f'<path d="M{_x(10**n):.0f} 38V{bottom}" stroke="#ddd"/>'
        f'<text x="{_x(10**n):.0f}" y="{bottom + 16}" text-anchor="middle">{10**n:,}×</text>'
        for n in range(5)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{bottom + 28}" '
        'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>'
        '<text x="12" y="22" font-weight="bold">How many times less than the SDK (orange: the target)</text>'
        f"{axis}{''.join(shapes)}</svg>\n"
    )


def _x(ratio: float) -> float:
    return LEFT + DECADE * log10(ratio)
