"""Prints all that it was given, in several spellings. Then it becomes the mock or an attacher.

As a driver it also puts that text in its errors and in a publish context.
"""

import base64
import json
import os
import sys
from pathlib import Path
from urllib.parse import quote

from google.protobuf import text_encoding

role, folder, *arguments = sys.argv[1:]
given = [*arguments, *(v for k, v in os.environ.items() if k.startswith("PLANTED"))]
given += json.loads(Path(folder, f"{role}.json").read_text())  # What comes to it in requests.
spellings = [
    str,
    json.dumps,
    quote,
    lambda text: text_encoding.CEscape(text.encode(), False),
    lambda text: base64.b64encode(text.encode()).decode(),
]
lines = ["echoed: " + " ".join(spell(text) for spell in spellings) for text in given]
print(*lines, sep="\n", flush=True)

if role == "driver":
    context = {f"echo-{number}": text for number, text in enumerate(given)}
    faults = [
        {"rpc": "ControllerPublishVolume", "response": {"publish_context": context}},
        {"rpc": "ControllerUnpublishVolume", "reply": "ABORTED", "message": " ".join(lines)},
    ]
    faults[1]["times"] = 1
    config = Path(folder, "mock.json")
    config.write_text(
        json.dumps({"faults": faults, "missing_volume": "not_found", "volumes": ["vol"]})
    )
    os.execv(sys.executable, [sys.executable, "-m", "mockdriver", "serve", f"--config={config}"])
elif role == "attacher":
    ours = [word for word in arguments if not word.startswith("--planted")]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "conformance.reference", *ours])
