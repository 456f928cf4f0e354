"""One seed per job, so that no job's random numbers depend on which others ran before it."""

import hashlib
import json


def seed_for(seed: int, *job: str) -> int:
    digest = hashlib.sha256(json.dumps([seed, *job]).encode()).digest()
    return int.from_bytes(digest[:4], "big")
