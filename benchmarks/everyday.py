"""Replies with no key to questions as people type them, beside the plainest baseline: the first 200 words of the hits.

A reply is usable if its first 200 words match all of its question's patterns, or with none if it is `not_found`.
"""

import json
import re
from collections import Counter

import sets

from traversal import Memory


def holds(text, patterns):
    return all(re.search(pattern, " ".join((text or "").split()[:200]), re.I) for pattern in patterns)


counts = Counter()
for folder in sorted((sets.DATA / "everyday").iterdir()):
    with Memory(sets.CACHE / f"everyday-{folder.name}") as memory, sets.remembering():
        memory.add(folder / "documents")
        for asked in map(json.loads, (folder / "everyday.jsonl").read_text().splitlines()):
            result, patterns = memory.ask(asked["question"], learn=False, sync=False), asked.get("patterns")
            is_usable = holds(result.answer, patterns) if patterns else result.status == "not_found"
            counts.update(questions=1, usable=is_usable, answered=result.status == "answered")
            counts["answered and usable"] += is_usable and result.status == "answered"
            if patterns:
                hits = memory.retrieve(asked["question"], sync=False).hits
                counts["with an answer"] += 1
                counts["of those, held by the reply"] += is_usable
                counts["by the hits"] += holds(" ".join(f"{hit.heading} {hit.text}" for hit in hits), patterns)
                counts["not found"] += result.status == "not_found"
            if result.status != "unsure":
                print(result.status, is_usable, asked["question"], result.answer or "", sep=" | ")
print(dict(counts))
