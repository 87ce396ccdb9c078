"""A batch as one would write it with the SDK: `python -m benchmarks.sdk_batch FOLDER MODE`.

It answers FOLDER/questions.txt with one client and a thread for each question, and saves each answer where
ours would be. It keeps no record or budget and writes no report.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from brime import Brime


def answer_file(folder, mode):
    questions = Path(folder, "questions.txt").read_text().splitlines()
    answers = Path(folder, "run", "answers")
    answers.mkdir(parents=True)
    options = {} if mode == "inline" else {"depth": "deep", "wait": True}

    def ask(number, question):
        result = client.research(question, **options).model_dump(mode="json")
        (answers / f"{number}.json").write_text(json.dumps({"question": question, **result}))

    with Brime() as client, ThreadPoolExecutor(len(questions)) as threads:
        list(threads.map(ask, range(len(questions)), questions))


if __name__ == "__main__":
    answer_file(*sys.argv[1:])
