"""Bugs of real drivers that the mock can imitate."""

QUIRKS = {
    "internal-when-missing": "Unpublish answers INTERNAL for a volume or node that is gone.",
    "error-when-detached": "Unpublish answers INTERNAL for a volume that is already detached.",
    "ok-without-detach": "Unpublish answers OK, and the volume stays attached.",
    "ok-before-detach": "Unpublish answers OK at once, and the detach ends 800 ms later.",
    "ignores-node-id": "Unpublish detaches from whichever node has the volume.",
    "rejects-empty-node-id": "Unpublish answers INVALID_ARGUMENT for an empty node_id.",
    "late-detach": "A detach takes 300 ms. If its caller gives up first, it takes effect right "
    "after the volume's next publish.",
    "publish-steals": "Publish moves the volume from another node.",
    "wrong-conflict-code": "Publish answers ALREADY_EXISTS for a second node.",
    "unlisted-attachment": "ListVolumes leaves out one published node of each volume.",
}
