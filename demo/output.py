"""How the demo prints what the examples return."""

from brime_common.display import one_line


def heading(text: str) -> None:
    print(f"\n── {one_line(text, 100)}", flush=True)


def show_answer(result: dict) -> None:
    print()
    for line in result["answer"].splitlines():
        print(one_line(line, len(line)))
    print()
    for number, source in enumerate(result["sources"], 1):
        print(one_line(f"[{number}] {source['title']} {source['url']}"))
    print(f"Credits: {result['credits_used']:g}")


def show_manifest(manifest: dict) -> dict:
    print(
        "{answered} of {questions} answered, {changes[new]} new, {changed} changed. "
        "Credits: {credits_used:g}".format(**manifest)
    )
    return manifest
