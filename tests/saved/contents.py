"""Looking into a saved file, and editing one."""

import json
import zipfile

import numpy as np


def contents(path):
    """All the numbers in a file, whether in its document or in its arrays; and the document's text."""
    with zipfile.ZipFile(path) as archive:
        text, content = archive.read("model.json").decode(), archive.read("arrays.bin")
    numbers = [np.empty(0)]

    def visit(part):
        if isinstance(part, dict) and part.keys() == {"type", "shape", "offset"}:
            numbers.append(np.frombuffer(content, part["type"], int(np.prod(part["shape"])), part["offset"]))
        elif isinstance(part, dict | list):
            for item in part.values() if isinstance(part, dict) else part:
                visit(item)
        elif isinstance(part, int | float):
            numbers.append([part])

    visit(json.loads(text))
    return np.concatenate(numbers, dtype=float), text


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        document = json.loads(old.read("model.json"))
        change(document)
        new.writestr("model.json", json.dumps(document, indent=1))
        new.writestr("arrays.bin", old.read("arrays.bin"))
    return target
